"""Holds each block of Oura's chain events until `min_depth` later blocks have been applied."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from headrace.filters.base import Filter, RecordFilter, ReleasingFilter
from headrace.filters.rollback_buffer.chain import ChainEvent, read_event
from headrace.filters.rollback_buffer.config import RollbackBufferFilter
from headrace.filters.rollback_buffer.held_blocks import HeldBlocks, HeldEvent
from headrace.filters.rollback_buffer.held_chain import Run
from headrace.filters.rollback_buffer.intake import ChainIntake
from headrace.filters.rollback_buffer.resuming import finish_filtering
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, NotNow
from headrace.model.record import Held, Record, Verdict
from headrace.model.services import Services
from headrace.route import Route
from headrace.state.bucket import Bucket
from headrace.state.dead_letters import Released

_INDEXES_PER_RECORD = 10**9
"""Each incoming record has a range of indexes, so that none depends on what became of its siblings."""
_SEGMENTS_AT_ONCE = 16
_MAX_LOADED_BYTES = 128 * 1024 * 1024

_SegmentId = tuple[HeldBlocks, str]


class _Release(NamedTuple):
    store: HeldBlocks
    runs: list[Run]


class _ChainEventsOnly(RecordFilter):
    def keep(self, record: Record) -> bool:
        read_event(record.data)
        return True


class RollbackBuffer(ReleasingFilter):
    def __init__(self, config: RollbackBufferFilter, route: Route, services: Services) -> None:
        self._min_depth = config.min_depth
        self._route = route
        self._services = services

    def in_replay(self) -> Filter:
        return _ChainEventsOnly(self._services.log)

    def resume(
        self, record: Record, event: Released, reason: str, later: Sequence[Filter], deadline: Deadline
    ) -> list[Record]:
        return finish_filtering(record, event, reason, self._route, later, deadline)

    def apply(self, records: list[Record], deadline: Deadline) -> list[Record]:
        _block_behind(records)
        starts = {record.source.order_key: record.source.sequence for record in reversed(records)}
        events = _read_events(records)
        intakes = self._intakes(records)

        def take(intake: ChainIntake) -> dict[Record, _Release]:
            try:
                deadline.check()
                return {record: _Release(intake.store, runs) for record, runs in intake.take(events, starts).items()}
            except NotNow as error:
                self._block(intake.records, error)
                return {}

        releases = {
            record: release for by in self._services.side_by_side(take, intakes) for record, release in by.items()
        }
        segments = self._load(records, releases, deadline)
        _block_behind(records)
        self._clean_up([intake.store for intake in intakes], deadline)
        return [result for record in records for result in _results(record, releases.get(record), segments)]

    def _intakes(self, records: Sequence[Record]) -> list[ChainIntake]:
        route, services = self._route, self._services
        intakes: dict[str, ChainIntake] = {}
        for record in records:
            if record.verdict is Verdict.BLOCKED:
                continue
            lane = record.source.lane
            # A partition key is one chain on whichever shard it lands.
            chain = lane.name if route.source.fixed_lanes else (record.key or b"").hex()
            if chain not in intakes:
                store = HeldBlocks(services, route.name, route.source.generation, chain)
                intakes[chain] = ChainIntake(store, self._min_depth, services)
            intakes[chain].records.append(record)
        return list(intakes.values())

    def _load(
        self, records: Sequence[Record], releases: Mapping[Record, _Release], deadline: Deadline
    ) -> dict[_SegmentId, list[HeldEvent]]:
        """The segments that hold the released events. A record whose segments are not read is blocked."""
        needs = [
            dict.fromkeys(segment for record in siblings for segment in _segments(releases.get(record)))
            for _, siblings in groupby(records, lambda record: record.source)
        ]
        wanted = list(dict.fromkeys(segment for need in needs for segment in need))
        least = next((len(need) for need in needs if need), 0)
        reserve = deadline.spare() / 2
        segments: dict[_SegmentId, list[HeldEvent]] = {}
        size = 0
        try:
            while some := wanted[len(segments) :][:_SEGMENTS_AT_ONCE]:
                if len(segments) >= least and (deadline.spare() < reserve or size > _MAX_LOADED_BYTES):
                    raise NotNow("the batch releases more than one invocation can carry; the next takes the rest")
                loaded = self._services.side_by_side(lambda segment: segment[0].read_segment(segment[1]), some)
                segments.update(zip(some, loaded, strict=True))
                size += sum(len(event.data or b"") for events in loaded for event in events)
        except NotNow as error:
            self._block([record for record in releases if set(_segments(releases[record])) - segments.keys()], error)
        return segments

    def _clean_up(self, stores: Sequence[HeldBlocks], deadline: Deadline) -> None:
        """What is left now is found again next time."""
        bucket = Bucket(self._services)
        reserve = max(0, deadline.spare() * 0.75)

        def delete(key: str) -> None:
            if deadline.spare() > reserve:
                bucket.delete(key)

        try:
            for store in stores:
                if deadline.spare() > reserve and (keys := store.garbage()):
                    self._services.side_by_side(delete, keys)
        except NotNow as error:
            self._services.log.warning("The rollback buffer's old objects stay for now", extra={"cause": str(error)})

    def _block(self, records: Iterable[Record], cause: NotNow) -> None:
        self._services.log.error("Records stay in the source", extra={"cause": str(cause)})
        for record in records:
            record.verdict = Verdict.BLOCKED


def _read_events(records: Sequence[Record]) -> dict[Record, ChainEvent]:
    events = {}
    for record in records:
        if record.verdict is None:
            try:
                events[record] = read_event(record.data)
            except BadRecord as error:
                record.verdict = BadRecord(error.reason, error.detail)
    return events


def _block_behind(records: Sequence[Record]) -> None:
    """No event may overtake one that has to wait."""
    waiting = set()
    for record in records:
        if record.verdict is Verdict.BLOCKED or record.source.order_key in waiting:
            waiting.add(record.source.order_key)
            record.verdict = Verdict.BLOCKED


def _segments(release: _Release | None) -> list[_SegmentId]:
    return [(release.store, run.segment) for run in release.runs] if release else []


def _results(record: Record, release: _Release | None, segments: Mapping[_SegmentId, list[HeldEvent]]) -> list[Record]:
    first = record.index * _INDEXES_PER_RECORD
    if release is None or record.verdict is Verdict.BLOCKED:
        return [replace(record, index=first)]
    events = [event for run in release.runs for event in segments[release.store, run.segment][run.start : run.stop]]
    released = [
        Record(
            record.source,
            event.data,
            event.key,
            event.headers,
            index=first + count,
            path=record.path,
            changed=True,
            structured=event.structured,
            held=Held(event.data, event.structured),
        )
        for count, event in enumerate(events)
    ]
    return released or [replace(record, index=first, verdict=Verdict.BUFFERED)]
