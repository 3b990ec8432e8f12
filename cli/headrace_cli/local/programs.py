"""Servers that the tests and benchmarks need, and that are no Python packages."""

import os
import shutil
from pathlib import Path

from headrace_cli.local.airflow_install import cache_folder
from headrace_cli.local.errors import StandInError
from headrace_cli.local.processes import Process


def find_program(name: str, package: str, scratch: Path, log: Path) -> Path:
    """The machine's own, else conda-forge's build, installed under `scratch`."""
    debian_postgres = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if found := shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", *debian_postgres])):
        return Path(found).resolve()
    if not (micromamba := shutil.which("micromamba")):
        raise StandInError(
            f"This needs {name}. Run `apt-get install {package}` or `brew install {package}`, "
            "or install micromamba, through which it is then fetched from conda-forge."
        )
    prefix = scratch / package
    places = ["--root-prefix", str(cache_folder() / "conda"), "--prefix", str(prefix)]
    command = [micromamba, "create", "--yes", *places, "--override-channels", "--channel", "conda-forge", package]
    Process(f"The installation of {package}", command, os.environ, log).finish()
    return prefix / "bin" / name
