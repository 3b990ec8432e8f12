"""What the parts of the stand-in have in common."""

from abc import ABC, abstractmethod
from typing import Self


class Startable(ABC):
    """Something that runs for the length of a `with` block."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Safe after a start that failed half-way, and safe to repeat."""

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
