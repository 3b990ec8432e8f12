"""The sends of one sink under one hold, and what follows from each outcome."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from headrace.delivery.held_lane import HeldLane
from headrace.delivery.packing import Outbox
from headrace.delivery.read_back import apply_receipt
from headrace.model import counters
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, HeadraceError, NotNow, OutcomeUnknown
from headrace.model.identity import Lane
from headrace.model.outcome import AlreadyStored, Outcome, Parcel
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.sinks.base import Sink

Reject = Callable[[Record, BadRecord], None]
"""Stores a dead letter. Raises NotNow."""

Pending = Parcel | tuple[Record, BadRecord]

LAMBDA_CLOCK_MARGIN = 2
"""How far the clocks of two invocations may differ."""
MOST_RECORDS_AHEAD = 1000
"""How many records of a chain are under way at once. It bounds the spans that a checkpoint must remember."""
_FAILED_CALLS_BEFORE_GIVING_UP = 3
_LOOKS_FOR_A_SEND = 3


class Sending:
    def __init__(
        self, sink: Sink, lanes: Mapping[Lane, HeldLane], reject: Reject, services: Services, deadline: Deadline
    ) -> None:
        self._sink = sink
        self._lanes = lanes
        self._reject = reject
        self._services = services
        self._deadline = deadline
        self._most_parcels = sink.limits.parcels
        self._failed_calls = 0
        self._found_more = False
        self._failed_groups: set[object] = set()
        self.finished: set[Record] = set()
        self.causes: Counter[str] = Counter()

    def run(self, chains: dict[str, deque[Pending]]) -> None:
        """Send in waves. A wave ends before a bad record, whose dead letter is stored before the next begins."""
        while chains and not self._given_up:
            waves = {chain: self._next_wave(queue) for chain, queue in chains.items()}
            self._send(parcel for wave in waves.values() for parcel in wave)
            chains = {
                chain: queue
                for chain, queue in chains.items()
                if queue and waves[chain] and all(parcel.record in self.finished for parcel in waves[chain])
            }

    @property
    def _given_up(self) -> bool:
        return self._failed_calls >= _FAILED_CALLS_BEFORE_GIVING_UP

    def _next_wave(self, queue: deque[Pending]) -> list[Parcel]:
        while queue and isinstance(bad := queue[0], tuple):
            if not self._store_dead_letter(*bad):
                return []
            queue.popleft()
        most = len(queue) if self._sink.limits.keeps_lane_order else MOST_RECORDS_AHEAD
        wave: list[Parcel] = []
        while queue and len(wave) < most and isinstance(parcel := queue[0], Parcel):
            wave.append(parcel)
            queue.popleft()
        return wave

    def _store_dead_letter(self, record: Record, error: BadRecord) -> bool:
        try:
            self._deadline.check()
            self._reject(record, error)
        except NotNow as cause:
            self.causes[str(cause)] += 1
            return False
        self.finished.add(record)
        return True

    def _send(self, parcels: Iterable[Parcel]) -> None:
        outbox = Outbox(parcel for parcel in parcels if parcel.group not in self._failed_groups)
        if self._found_more:
            outbox.discard(self._is_found)
        while not self._given_up and (calls := outbox.next_calls(self._sink.limits, self._most_parcels)):
            began = self._services.clock.now()
            for call, result in zip(calls, self._services.side_by_side(self._call, calls), strict=True):
                if isinstance(result, HeadraceError):
                    self._after_failed_call(call, result, began, outbox)
                else:
                    self._failed_calls = 0
                    self._after_outcomes(call, result, outbox)

    def _call(self, call: list[Parcel]) -> Sequence[Outcome] | HeadraceError:
        try:
            self._deadline.check()
            return self._sink.send(call, self._deadline)
        except (NotNow, OutcomeUnknown, BadRecord, AlreadyStored) as error:
            return error

    def _after_outcomes(self, call: list[Parcel], outcomes: Sequence[Outcome], outbox: Outbox) -> None:
        delivered = 0
        for parcel, outcome in zip(call, outcomes, strict=True):
            if outcome is None:
                self.finished.add(parcel.record)
                delivered += 1
                if parcel.group in self._failed_groups:
                    self._services.count(counters.REORDERED, 1)
            elif not isinstance(outcome, BadRecord):
                self._fail([parcel], outbox, outcome)
            elif not self._store_dead_letter(parcel.record, outcome):
                self._fail([parcel], outbox)
        self._services.count(counters.DELIVERED, delivered)

    def _after_failed_call(self, call: list[Parcel], error: HeadraceError, began: float, outbox: Outbox) -> None:
        if isinstance(error, BadRecord) and len(call) > 1:
            # Halve the call until the bad record stands alone.
            self._most_parcels = len(call) // 2
            outbox.put_back(call)
            return
        if isinstance(error, BadRecord):
            self._most_parcels = self._sink.limits.parcels
            self._after_outcomes(call, [error], outbox)
            return
        if isinstance(error, AlreadyStored):
            with suppress(NotNow):
                apply_receipt(error.arrival, self._lanes_by_id(self._lanes))
            if self._is_found(call[0]):
                self._found_more = True
                outbox.put_back(call)
                outbox.discard(self._is_found)
                return
        if isinstance(error, OutcomeUnknown):
            self._services.count(counters.UNKNOWN_OUTCOMES, 1)
            if self._sink.settle_seconds and self._settle(call, began):
                self._after_outcomes(call, [None] * len(call), outbox)
                return
        self._failed_calls += 1
        self._fail(call, outbox, error)

    def _settle(self, call: list[Parcel], began: float) -> bool:
        """Rule 2: the call's lanes stay held and open, unless the send turns up in the sink."""
        settled = self._services.clock.now() + self._sink.settle_seconds + LAMBDA_CLOCK_MARGIN
        lanes = self._lanes_by_id({parcel.record.source.lane for parcel in call})
        for lane in lanes.values():
            lane.doubt = (began, settled)
        # Missing it is safe, so this look needs none of the read-back's wide margin.
        with suppress(NotNow):
            for attempt in range(_LOOKS_FOR_A_SEND):
                if not self._deadline.back_off(attempt):
                    break
                for arrival in self._sink.read_back(began - LAMBDA_CLOCK_MARGIN, settled, self._deadline):
                    apply_receipt(arrival, lanes)
                    if arrival.receipt and all(map(self._is_found, call)):
                        for lane in lanes.values():
                            lane.doubt = None
                        return True
        return False

    def _is_found(self, parcel: Parcel) -> bool:
        found = self._lanes[parcel.record.source.lane].covers(parcel.record)
        if found:
            self.finished.add(parcel.record)
        return found

    def _lanes_by_id(self, lanes: Iterable[Lane]) -> dict[str, HeldLane]:
        return {self._sink.scope.lane_id(lane): self._lanes[lane] for lane in lanes}

    def _fail(self, parcels: Sequence[Parcel], outbox: Outbox, cause: HeadraceError | None = None) -> None:
        for parcel in parcels:
            self._failed_groups.add(parcel.group)
            outbox.drop(parcel.group)
        if cause:
            self.causes[str(cause)] += len(parcels)
