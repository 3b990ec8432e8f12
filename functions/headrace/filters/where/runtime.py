"""Keeps the records for which an expression is true."""

from headrace.filters.base import RecordFilter
from headrace.filters.where.config import WhereFilter
from headrace.model.expression import Expression
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.route import Route


class Where(RecordFilter):
    def __init__(self, config: WhereFilter, route: Route, services: Services) -> None:
        super().__init__(services.log)
        self._expression = Expression(config.expression, "Where", services.count)

    def keep(self, record: Record) -> bool:
        return self._expression.holds(record)
