"""One batch: read, decode, filter, deliver, answer."""

from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from headrace import decoding
from headrace.decoders import build_decoders
from headrace.delivery.held_lane import is_from_new_stream
from headrace.filters import build_filters, build_source_filters
from headrace.filters.base import Filter, apply_filters
from headrace.model import counters
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.model.position import WHOLE
from headrace.model.record import Record, SourceRecord, Verdict
from headrace.model.services import Services
from headrace.outlet import Outlet
from headrace.route.model import Route
from headrace.sources import build_source
from headrace.sources.base import Event

# A batch is worked off in slices, so that memory stays bounded and slow steps still make progress.
_SLICE_BYTES = 16 * 1024 * 1024
_SLICE_RECORDS = 50_000
_SLICE_LANES = 1000
_LONGEST_STRIDE = 256


@dataclass
class _Tally:
    acknowledged: set[SourceRecord] = field(default_factory=set)
    stalled: bool = False
    """Whether a sink had records to take and took none."""


class Pipeline:
    def __init__(self, route: Route, services: Services) -> None:
        self.route = route
        self.services = services
        self.source = build_source(route, services)
        self._source_filters = build_source_filters(route, services)
        self._decoders = build_decoders(route, services)
        self.filters = build_filters(route, services)
        self.outlets = [Outlet(sink, route, self.source, services) for sink in route.sinks]
        self._last_batch_failed = False

    def process(self, event: Event, deadline: Deadline, function_name: str = "") -> dict[str, Any]:
        entries = self.source.read(event)
        self.services.count(counters.RECEIVED, len(entries))
        waiting = deque(entries)
        tally = _Tally()
        acknowledged = tally.acknowledged
        if self._last_batch_failed and self.source.repeats_whole_batches and deadline.spare() > 0:
            self._skip_delivered(waiting, acknowledged)
        while waiting and deadline.spare() > 0:
            records = self.next_slice(waiting, deadline, self.filters)
            failed_chains = self._deliver(records, tally, deadline)
            if waiting:
                waiting = deque(entry for entry in waiting if entry.order_key not in failed_chains)
                self._skip_delivered(waiting, acknowledged)
        failed = [entry for entry in entries if entry not in acknowledged]
        self.services.count(counters.FAILED, len(failed))
        self._last_batch_failed = bool(failed)
        if failed and not acknowledged and not failed[0].lane.is_message:
            # Lambda brings a stream's batch again at once.
            deadline.back_off(1)
        only_short_of_time = bool(acknowledged) and not tally.stalled and deadline.spare() < 1
        return self.source.answer(failed, at_once=only_short_of_time, function_name=function_name)

    def next_slice(self, waiting: deque[SourceRecord], deadline: Deadline, filters: Sequence[Filter]) -> list[Record]:
        """Take source records from `waiting`, and give their records, decoded and filtered."""
        first_stateful = next((at for at, step in enumerate(filters) if step.stateful), len(filters))
        stop_at = deadline.spare() * 0.75
        records: list[Record] = []
        lanes: set[object] = set()
        size, stride = 0, 1
        longest_stride = 1 if any(step.may_be_slow for step in filters) else _LONGEST_STRIDE
        while waiting:
            began = deadline.spare()
            most = max(1, min(stride, _SLICE_LANES - len(lanes)))
            decoded, grown = self._decode(waiting, most, _SLICE_BYTES - size, deadline)
            decoding.number(decoded, after=records[-1] if records else None)
            lanes.update(record.source.lane for record in decoded)
            size += grown
            records += apply_filters(filters[:first_stateful], decoded, deadline)
            spare = deadline.spare()
            full = size >= _SLICE_BYTES or len(records) >= _SLICE_RECORDS or len(lanes) >= _SLICE_LANES
            ends = full or spare < stop_at or records[-1].verdict is Verdict.BLOCKED
            if ends and not (waiting and decoding.same_position(records[-1].source, waiting[0])):
                break
            if began - spare < 0.05:
                stride = min(stride * 2, longest_stride)
        records = apply_filters(filters[first_stateful:], records, deadline)
        decoding.mark_last(records)
        return records

    def _decode(
        self, waiting: deque[SourceRecord], most: int, room: int, deadline: Deadline
    ) -> tuple[list[Record], int]:
        """The records of up to `most` source records, and the bytes that decoding gave."""
        decoded: list[Record] = []
        size = 0
        for _ in range(min(most, len(waiting))):
            records = decoding.unpack(self.source, waiting.popleft())
            if self._source_filters:
                records = apply_filters(self._source_filters, records, deadline)
            if self._decoders:
                records = decoding.decode(records, self._decoders, self.services.log)
                size += sum(len(record.data or b"") for record in records)
            decoded += records
            if size >= room or len(decoded) >= _SLICE_RECORDS or records[0].verdict is Verdict.BLOCKED:
                break
            if self._decoders and deadline.spare() < deadline.timeout_seconds / 4:
                break  # A decoder may fetch something for every record.
        return decoded, size

    def _deliver(self, records: list[Record], tally: _Tally, deadline: Deadline) -> set[str]:
        """Add the source records that every sink is finished with. Returns the chains that failed."""
        matched: set[Record] = set()

        def unfinished(outlet: Outlet) -> set[Record]:
            wanted = outlet.wanted(records)
            matched.update(wanted)
            finished = outlet.delivery.deliver(records, wanted, outlet.dead_letter, deadline)
            if wanted and finished.isdisjoint(wanted):
                tally.stalled = True
            return set(records) - finished

        failed = {record.source for left in self.services.side_by_side(unfinished, self.outlets) for record in left}
        failed_chains: set[str] = set()
        unsent: Counter[str] = Counter()
        for record in records:
            entry = record.source
            if entry in failed:
                failed_chains.add(entry.order_key)
            if entry.order_key not in failed_chains:
                tally.acknowledged.add(entry)
                if record not in matched:
                    unsent[_UNSENT[record.verdict]] += 1
        for name, count in unsent.items():
            self.services.count(name, count)
        return failed_chains

    def _skip_delivered(self, waiting: deque[SourceRecord], acknowledged: set[SourceRecord]) -> None:
        """A batch that comes again whole, and is too much for one invocation, would otherwise never get further."""
        lanes = list({entry.lane: None for entry in waiting if not entry.lane.is_message})
        if not lanes:
            return
        with suppress(NotNow):
            stored = [outlet.delivery.checkpoints.read(lanes) for outlet in self.outlets]
            for _ in range(len(waiting)):
                entry = waiting.popleft()
                checkpoints = [by_lane[entry.lane] for by_lane in stored]
                if all(
                    (entry.sequence, WHOLE) <= checkpoint.progress.position
                    and not is_from_new_stream(checkpoint, entry.timestamp)
                    for checkpoint in checkpoints
                ):
                    acknowledged.add(entry)
                    self.services.count(counters.SKIPPED, 1)
                else:
                    waiting.append(entry)


_UNSENT: dict[object, str] = {
    None: counters.UNMATCHED,
    Verdict.DROPPED: counters.FILTERED,
    Verdict.BUFFERED: counters.BUFFERED,
}
