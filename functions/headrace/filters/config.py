"""What the rest of a route may ask about a filter."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

from headrace.config.table import ComponentConfig, Remark
from headrace.sources.config import SourceConfig

Replaces = Literal["never", "sometimes", "always"]


class FilterConfig(ComponentConfig, frozen=True, kw_only=True):
    kind: ClassVar[str] = "filters"
    replaces_data: ClassVar[Replaces] = "sometimes"
    """Whether a record that it keeps comes out with other data."""

    @property
    def label(self) -> str:
        """What a dead letter's reason calls it."""
        return self.type

    def check_with(self, source: SourceConfig | None, earlier: Sequence["FilterConfig"]) -> Iterator[Remark]:
        """The rules that depend on what comes before it. `source` is None if that table has an error."""
        return iter(())

    def why_dropped(self, number: int) -> str:
        """What `headrace try` says of a record that it drops as the route's filter of that number."""
        return f"filter {number}"
