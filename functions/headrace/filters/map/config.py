from collections.abc import Iterator
from typing import ClassVar

from headrace.config.table import Needs, Remark, check_expression
from headrace.config.values import JmesPath
from headrace.filters.config import FilterConfig, Replaces


class MapFilter(FilterConfig, frozen=True, kw_only=True, tag="Map"):
    """Replaces each record with the result of an expression."""

    rank: ClassVar[int] = 2
    replaces_data: ClassVar[Replaces] = "always"

    expression: JmesPath
    """`Map` replaces each record with the result of this [expression](#expressions). A string becomes text, and any
    other result becomes JSON."""

    @property
    def needs(self) -> Needs:
        return Needs()

    def check(self) -> Iterator[Remark]:
        return check_expression("expression", self.expression)
