"""What a function's process uses, read from outside it. Linux only."""

import ctypes
import re
import time
from pathlib import Path

from headrace_cli.local.function import Function


def cpu_seconds(function: Function) -> float:
    """User and system time of all its threads so far."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(_pid(function), ctypes.byref(clock)):
        raise OSError(error, "the function's CPU clock cannot be read")
    return time.clock_gettime(clock.value)


def peak_megabytes(function: Function) -> float:
    """The most that was ever resident."""
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{_pid(function)}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def _pid(function: Function) -> int:
    (sandbox,) = function.sandboxes
    return sandbox.process.pid
