"""What a source is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from headrace.model.record import Record, SourceRecord

Event = dict[str, Any]


class Source(ABC):
    type: str

    @abstractmethod
    def read(self, event: Event) -> list[SourceRecord]:
        """The event's entries, in order. Raises UnknownEvent."""

    @abstractmethod
    def unpack(self, source: SourceRecord) -> list[Record]:
        """The one or more records that the producer wrote into an entry. Raises BadRecord."""

    @abstractmethod
    def item(self, record: Record) -> Any:
        """The record as Airflow's watcher would hand it to a task. Raises BadRecord."""

    @abstractmethod
    def event_of(self, source: SourceRecord) -> Event:
        """An event that holds just this entry, as a dead letter keeps it."""

    @abstractmethod
    def answer(self, failed: Sequence[SourceRecord]) -> dict[str, Any]:
        """Tell Lambda which entries to bring again."""
