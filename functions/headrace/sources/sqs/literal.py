"""`message_filtering = "literal"`."""

from headrace.filters.base import RecordFilter
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.route import Route
from headrace.sources.sqs.config import SqsSource


class Literal(RecordFilter):
    """Keeps a message whose whole body is one of the values."""

    def __init__(self, config: SqsSource, route: Route, services: Services) -> None:
        super().__init__(services.log)
        values = config.message_filtering_match_values or ()
        self._bodies = {value.encode() for value in values if isinstance(value, str)}

    def keep(self, record: Record) -> bool:
        return record.data in self._bodies
