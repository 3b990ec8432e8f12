from collections.abc import Iterator
from typing import ClassVar

from headrace.config.table import Needs, Remark, check_expression
from headrace.config.values import JmesPath
from headrace.filters.config import FilterConfig, Replaces


class WhereFilter(FilterConfig, frozen=True, kw_only=True, tag="Where"):
    """Keeps the records for which an expression is true."""

    rank: ClassVar[int] = 1
    replaces_data: ClassVar[Replaces] = "never"

    expression: JmesPath
    """`Where` keeps the records for which this [expression](#expressions) is true, and drops the rest."""

    @property
    def needs(self) -> Needs:
        return Needs()

    def check(self) -> Iterator[Remark]:
        return check_expression("expression", self.expression)

    def why_dropped(self, number: int) -> str:
        return f"filter {number} is false: {self.expression}"
