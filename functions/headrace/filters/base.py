"""What a filter is."""

from abc import ABC, abstractmethod

from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, NotNow
from headrace.model.record import Record, Verdict
from headrace.model.services import Log


class Filter(ABC):
    stateful = False
    """A stateful filter has seen its records once, so a replay passes it by."""

    @abstractmethod
    def apply(self, records: list[Record], deadline: Deadline) -> list[Record]:
        """Change records or give them a verdict, in source order. Records that have a verdict pass untouched.

        Every source record keeps at least one record, and the indexes of its records are the same on every retry.
        """


class RecordFilter(Filter):
    """A filter that looks at one record at a time."""

    def __init__(self, log: Log) -> None:
        self._log = log

    @abstractmethod
    def keep(self, record: Record) -> bool:
        """Whether to forward the record, which it may change. Raises BadRecord or NotNow."""

    def apply(self, records: list[Record], deadline: Deadline) -> list[Record]:
        problems = set()
        for record in records:
            if record.verdict is not None:
                continue
            try:
                if not self.keep(record):
                    record.verdict = Verdict.DROPPED
            except BadRecord as error:
                record.verdict = error.with_traceback(None)
            except NotNow as error:
                record.verdict = Verdict.BLOCKED
                problems.add(str(error))
        for problem in problems:
            self._log.error("Records stay in the source", extra={"cause": problem})
        return records
