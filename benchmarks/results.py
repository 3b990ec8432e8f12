"""The results file: the latest figures of each benchmark, with what they were measured on."""

import os
import platform
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import psutil

from benchmarks.figures import Row

RESULTS_VERSION = 1
_UNRECORDED = "an unrecorded commit"


class Measurement(msgspec.Struct, frozen=True):
    rows: list[Row]
    seconds: float
    machine: str
    day: str
    code: str = _UNRECORDED


class Results(msgspec.Struct):
    version: int = RESULTS_VERSION
    benchmarks: dict[str, Measurement] = {}

    @classmethod
    def read(cls, path: Path) -> "Results":
        return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()

    def add(self, name: str, rows: list[Row], seconds: float) -> None:
        self.benchmarks[name] = Measurement(rows, seconds, _machine(), f"{datetime.now(UTC):%Y-%m-%d}", _code())

    def write(self, path: Path) -> None:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(self)))


def _code() -> str:
    try:
        command = ["git", "describe", "--always", "--dirty"]
        described = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return _UNRECORDED
    return f"commit `{described.stdout.strip()}`"


def _machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {models[0] if models else 'a CPU'} ({platform.machine()})"
    return f"{cores}, {psutil.virtual_memory().total / 2**30:.0f} GiB, Linux, Python {platform.python_version()}"
