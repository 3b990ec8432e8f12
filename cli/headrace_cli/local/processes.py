"""Child processes that never outlive the program that started them."""

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from headrace_cli.local import reaper
from headrace_cli.local.errors import StandInError

_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "LD_LIBRARY_PATH")


def clean_environment() -> dict[str, str]:
    """Enough to run Python, and none of the user's AWS credentials, Airflow settings or proxies."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return {**inherited, "NO_PROXY": "*", "PYTHONUNBUFFERED": "1"}


class _Reaper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def tell(self, line: str) -> None:
        with self._lock:
            if self._process is None:
                command = [sys.executable, "-m", reaper.__name__]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
                atexit.register(self._process.communicate)
            assert self._process.stdin is not None
            self._process.stdin.write(f"{line}\n".encode())


_REAPER = _Reaper()


class Process:
    """A command in a session of its own, with its output appended to a log."""

    def __init__(self, name: str, command: Sequence[str | Path], environment: Mapping[str, str], log: Path) -> None:
        self.name = name
        self.log = log
        self._killed = False
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command,
                env=environment,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        _REAPER.tell(f"+{self.pid}")

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """`kill -9`, with all that it started. Local state is throw-away, so nothing needs a gentler end."""
        if not self._killed:
            reaper.end_session(self.pid)
            self._process.wait()
            self._killed = True
            _REAPER.tell(f"-{self.pid}")

    def finish(self) -> None:
        """Wait for the command to end well."""
        try:
            if self._process.wait() != 0:
                raise self.failure(f"failed with exit code {self._process.returncode}")
        finally:
            self.kill()

    def check(self) -> None:
        if not self.running and not self._killed:
            raise self.failure(f"stopped with exit code {self._process.returncode}")

    def wait_until(self, ready: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {seconds:.0f} seconds")
            time.sleep(0.2)

    def failure(self, what: str) -> StandInError:
        tail = self.log.read_text(errors="replace").splitlines()[-15:]
        return StandInError("\n".join([f"{self.name} {what}. The end of {self.log}:", *tail]))
