"""A route's own source, decoders, filters and sinks, run on records with no AWS."""

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

from msgspec.structs import replace

from headrace.filters.base import Filter
from headrace.filters.python.config import PythonFilter
from headrace.filters.rollback_buffer.resuming import resume
from headrace.filters.where.config import WhereFilter
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord
from headrace.model.record import Record, SourceRecord, Verdict
from headrace.model.values import parse_json
from headrace.outlet import Outlet
from headrace.pipeline import Pipeline
from headrace.route import Route, load_route
from headrace.sinks.airflow_config import AirflowSink
from headrace.sources.kafka.config import KafkaSource
from headrace.sources.kinesis.config import KinesisSource
from headrace.sources.sqs.config import SqsSource
from headrace.state.dead_letters import DeadLetter
from headrace.testing.events import kafka_event, kinesis_event, sqs_event
from headrace.testing.offline import Offline
from headrace.testing.results import Fate, Status, Trial

Batch = Mapping[str, Any] | Iterable[Any]
"""A Lambda event, a dead letter, or records: plain values and `Message`s."""


def try_route(route: Route | str | PathLike[str], *batches: Batch) -> Trial:
    """What each sink would get from the batches, and why it would not get the rest.

    Raises RouteError for a wrong route file, and UnknownEvent for an event from another kind of source.
    """
    run = _Run(route if isinstance(route, Route) else load_route(route))
    for batch in batches:
        if isinstance(batch, str | bytes):
            raise TypeError("a batch is a list of records, or a Lambda event; put this record in a list")
        if isinstance(batch, Mapping) and "event" in batch:
            run.take_letter(batch)
        else:
            run.take(dict(batch) if isinstance(batch, Mapping) else run.event_of(batch))
    return run.trial


class _Run:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._offline = Offline()
        # However Airflow is reached, it gets the same content, and MWAA's way needs no login.
        sinks = tuple(
            replace(sink, url=None, auth="invoke", mwaa_environment="offline")
            if isinstance(sink, AirflowSink)
            else sink
            for sink in route.sinks
        )
        self._pipeline = Pipeline(replace(route, sinks=sinks), self._offline.services)
        self._drops: dict[object, str] = {}
        steps = zip(self._pipeline.filters, _drop_reasons(route), strict=True)
        self._filters = [_Witness(step, reason, self._drops) for step, reason in steps]
        self._numbers: dict[SourceRecord, int] = {}
        self._parts: Counter[SourceRecord] = Counter()
        self.trial = Trial(requests={sink.name: [] for sink in route.sinks})

    def event_of(self, records: Iterable[Any]) -> dict[str, Any]:
        source, start = self._route.source, len(self._numbers)
        if isinstance(source, KinesisSource):
            return kinesis_event(records, stream=source.stream, start=start)
        if isinstance(source, SqsSource):
            return sqs_event(records, queue=source.queue, start=start)
        return kafka_event(records, topic=source.topics[0], start=start)

    def take(self, event: dict[str, Any]) -> None:
        waiting = deque(self._read(event))
        while waiting:
            self._note(self._pipeline.next_slice(waiting, self._deadline(), self._filters))

    def take_letter(self, stored: Mapping[str, Any]) -> None:
        if not stored.get("released"):
            self.take(stored["event"])
            return
        # Its `event` is the later record that released it.
        letter = DeadLetter.from_bytes(json.dumps(stored).encode())
        records = resume(letter, self._read(letter.event)[0], self._route, self._filters, self._deadline())
        self._note(records)

    def _read(self, event: dict[str, Any]) -> list[SourceRecord]:
        entries = self._pipeline.source.read(event)
        self._numbers |= {entry: number for number, entry in enumerate(entries, len(self._numbers) + 1)}
        return entries

    def _note(self, records: list[Record]) -> None:
        endings = {outlet.name: self._deliver(outlet, records) for outlet in self._pipeline.outlets}
        for record in records:
            self._parts[record.source] += 1
            place = self._numbers[record.source], self._parts[record.source]
            for sink, by_record in endings.items():
                status, reason, detail = by_record[record]
                self.trial.fates.append(Fate(*place, sink, status, record.data, reason, detail, record.released))

    def _deadline(self) -> Deadline:
        timeout = self._route.function.timeout_seconds
        return Deadline(self._offline, self._offline.now() + timeout, timeout)

    def _deliver(self, outlet: Outlet, records: list[Record]) -> dict[Record, tuple[Status, str, str]]:
        wanted = outlet.wanted(records)
        rejected: dict[Record, BadRecord] = {}
        finished = outlet.delivery.deliver(records, wanted, rejected.__setitem__, self._deadline())
        self.trial.requests[outlet.name] += self._offline.requests
        self._offline.requests.clear()
        endings: dict[Record, tuple[Status, str, str]] = {}
        for record in records:
            if record in rejected:
                endings[record] = "dead_letter", rejected[record].reason, rejected[record].detail
            elif record not in finished:
                endings[record] = "blocked", self._offline.cause, ""
            elif record.verdict is Verdict.BUFFERED:
                endings[record] = "buffered", "taken by the rollback buffer, which released nothing for it", ""
            else:
                endings[record] = ("sent", "", "") if record in wanted else ("dropped", self._why(record, outlet), "")
        return endings

    def _why(self, record: Record, outlet: Outlet) -> str:
        if record.verdict is None:
            where = next(sink.where for sink in self._route.sinks if sink.name == outlet.name)
            return f"where is false: {where}{_hint(record)}"
        if reason := self._drops.get(_identity(record)):
            return reason + _hint(record) if " is false: " in reason else reason
        return "it holds nothing to forward once decoded" if record.data is None else "message_filtering does not match"


class _Witness(Filter):
    """A filter that notes which records it drops."""

    def __init__(self, step: Filter, reason: str, drops: dict[object, str]) -> None:
        self.stateful = step.stateful
        self._step = step
        self._reason = reason
        self._drops = drops

    def apply(self, records: list[Record], deadline: Deadline) -> list[Record]:
        undecided = [record for record in records if record.verdict is None]
        records = self._step.apply(records, deadline)
        self._drops |= {_identity(one): self._reason for one in undecided if one.verdict is Verdict.DROPPED}
        return records


def _hint(record: Record) -> str:
    """The likeliest reasons why an expression that looks right is false."""
    try:
        value = parse_json(record.data or b"", allow_nan=True)
    except ValueError:
        return " (the record is not JSON)"
    except BadRecord:
        return ""
    return ' (the record is an array, which "json_array" in `decode` would split)' if isinstance(value, list) else ""


def _identity(record: Record) -> object:
    """The rollback buffer copies records and numbers them anew."""
    return record.source, record.path, record.index if record.released else None


def _drop_reasons(route: Route) -> Iterator[str]:
    if isinstance(route.source, KafkaSource):
        function = route.source.apply_function
        yield f"apply_function {function} returned a false value" if function else "it is a tombstone, or empty"
    for number, step in enumerate(route.filters, 1):
        if isinstance(step, PythonFilter):
            yield f"filter {number}: {step.function} returned a false value"
        else:
            yield (
                f"filter {number} is false: {step.expression}" if isinstance(step, WhereFilter) else f"filter {number}"
            )
