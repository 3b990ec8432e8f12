"""Kafka without an `apply_function`."""

from headrace.filters.base import RecordFilter
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.route import Route
from headrace.sources.kafka.config import KafkaSource


class Tombstones(RecordFilter):
    """Drops null values, and empty ones, as Airflow's watcher does."""

    def __init__(self, config: KafkaSource, route: Route, services: Services) -> None:
        super().__init__(services.log)

    def keep(self, record: Record) -> bool:
        return bool(record.data)
