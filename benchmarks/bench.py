"""What a benchmark is given."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from benchmarks.rig.airflow_rig import AirflowRig

T = TypeVar("T")


class Bench(ExitStack):
    def __init__(self, folder: Path, *, small: bool) -> None:
        super().__init__()
        self.folder = folder
        self.small = small

    @cached_property
    def airflow(self) -> AirflowRig:
        """Started for the first benchmark that needs it, and kept for the others."""
        return self.enter_context(AirflowRig(self.folder / "airflow"))

    def size(self, full: T, small: T) -> T:
        return small if self.small else full
