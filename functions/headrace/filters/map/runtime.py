"""Replaces each record with the result of an expression."""

from headrace.filters.base import RecordFilter, replace_data
from headrace.filters.map.config import MapFilter
from headrace.model.errors import BadRecord
from headrace.model.expression import Expression
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.route import Route


class Map(RecordFilter):
    def __init__(self, config: MapFilter, route: Route, services: Services) -> None:
        super().__init__(services.log)
        self._expression = Expression(config.expression, "Map")

    def keep(self, record: Record) -> bool:
        result = self._expression.evaluate(record)
        if result is None:
            # A misspelt key gives null too, so dropping here would lose records without a trace.
            raise BadRecord(
                "Map gave null for this record; correct its expression, or put a Where before it to drop such records"
            )
        replace_data(record, result, "Map")
        return True
