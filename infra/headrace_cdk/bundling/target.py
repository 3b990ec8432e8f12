"""The runtime that a bundle is built for, and the tools that build for it."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from headrace.model.errors import HeadraceError
from headrace_cdk.settings import Architecture

THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class BundlingFailed(HeadraceError):
    """Its message gives the cause and the fix."""


@dataclass(frozen=True)
class Target:
    python: str = THIS_PYTHON
    architecture: Architecture = "arm64"

    @property
    def platform(self) -> str:
        machine = "aarch64" if self.architecture == "arm64" else "x86_64"
        glibc = "2_17" if self.python == "3.11" else "2_34"  # Amazon Linux 2, then 2023
        return f"{machine}-manylinux_{glibc}"

    @property
    def interpreter(self) -> str:
        """Bytecode is good for one version of Python only, so that version must compile it."""
        return sys.executable if self.python == THIS_PYTHON else _find_python(self.python)

    def compile(self, folder: Path, deployed_at: str) -> str:
        """Write the .pyc files that Lambda's read-only disk cannot keep. Returns the errors, if any."""
        # Zip files have no exact times, so the .pyc files are matched to their sources by hash.
        options = ["-q", "-f", "--invalidation-mode", "unchecked-hash", "-s", str(folder), "-p", deployed_at]
        environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
        done = subprocess.run(
            [self.interpreter, "-S", "-P", "-m", "compileall", *options, str(folder)],
            env=environment | {"PYTHONHASHSEED": "0"},
            capture_output=True,
            text=True,
            check=False,
        )
        return (done.stdout + done.stderr).strip() if done.returncode else ""


def uv(*arguments: str | Path, failure: str, folder: Path | None = None) -> str:
    done = subprocess.run([find_uv_bin(), *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BundlingFailed(f"{failure}\n{done.stderr.strip()}")
    return done.stdout.strip()


@cache
def _find_python(version: str) -> str:
    failure = f"the bundle needs Python {version} to compile it; run `uv python install {version}`"
    return uv("python", "find", "--no-project", f"cpython@{version}", failure=failure)
