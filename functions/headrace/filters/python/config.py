from typing import Any, ClassVar

from msgspec import field

from headrace.config.table import Needs
from headrace.config.values import DottedPath
from headrace.filters.config import FilterConfig


class PythonFilter(FilterConfig, frozen=True, kw_only=True, tag="Python"):
    """Calls a Python function of yours on each record, to keep, drop or replace it."""

    rank: ClassVar[int] = 3

    function: DottedPath
    """The [Python function](#python-functions) that is called for each record."""
    args: tuple[Any, ...] = ()
    """The arguments that the function gets before the message."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """The keyword arguments that the function gets."""

    @property
    def needs(self) -> Needs:
        return Needs()

    @property
    def user_functions(self) -> dict[str, str]:
        return {"function": self.function}

    @property
    def label(self) -> str:
        return self.function

    def why_dropped(self, number: int) -> str:
        return f"filter {number}: {self.function} returned a false value"
