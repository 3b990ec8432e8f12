"""Progress on standard error: a line for each step, and a spinner on a terminal."""

import time

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from headrace_cli.local.startable import Startable
from headrace_cli.terminal import err

_LOG_SECONDS = 3


class Steps(Startable):
    def __init__(self) -> None:
        columns = (SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
        self._spinner = Progress(*columns, console=err, transient=True, refresh_per_second=4)
        self._task = self._spinner.add_task("", total=None)
        self._started = self._logged_at = time.monotonic()
        self._logged = ""

    def start(self) -> None:
        if err.is_terminal:
            self._spinner.start()

    def stop(self) -> None:
        if err.is_terminal:
            self._spinner.stop()

    def begin(self, step: str) -> None:
        self._logged, self._logged_at = step, time.monotonic()
        err.print(f"{self._logged_at - self._started:4.0f} s  {step}")

    def update(self, detail: str) -> None:
        """Where there is no spinner, a changed detail is logged every few seconds."""
        if err.is_terminal:
            self._spinner.update(self._task, description=detail)
        elif detail != self._logged and time.monotonic() - self._logged_at > _LOG_SECONDS:
            self.begin(detail)
