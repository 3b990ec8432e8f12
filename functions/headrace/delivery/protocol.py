"""One sink's share of a batch: claim, read back, send, commit."""

from collections import deque
from collections.abc import Mapping, Sequence

from headrace.delivery.held_lane import HeldLane, is_from_new_stream
from headrace.delivery.read_back import read_back
from headrace.delivery.sending import LAMBDA_CLOCK_MARGIN, Pending, Reject, Sending
from headrace.model import counters
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, NotNow
from headrace.model.identity import Lane
from headrace.model.position import Position
from headrace.model.record import Record, Verdict
from headrace.model.services import Services
from headrace.sinks.base import Sink
from headrace.state.checkpoint import Checkpoint
from headrace.state.checkpoints import Checkpoints, Hold

Wanted = Mapping[Record, BadRecord | Verdict | None]
"""The records that a sink has to deal with: None to send it, an error to dead-letter it, or BLOCKED."""


class Delivery:
    def __init__(self, sink: Sink, services: Services) -> None:
        self.sink = sink
        self.checkpoints = Checkpoints(services, sink.scope)
        self._services = services

    def deliver(self, records: Sequence[Record], wanted: Wanted, reject: Reject, deadline: Deadline) -> set[Record]:
        """Returns the records that the sink is finished with: delivered, dead-lettered or not wanted."""
        by_lane: dict[Lane, list[Record]] = {}
        for record in records:
            by_lane.setdefault(record.source.lane, []).append(record)
        passed = {record for record in records if record not in wanted}
        # A message that the sink does not want needs no checkpoint.
        lanes = [lane for lane, its in by_lane.items() if not (lane.is_message and passed.issuperset(its))]
        try:
            deadline.check()
            if None in wanted.values():
                self.sink.check_ready(deadline)
        except NotNow as cause:
            self._report(str(cause), len(wanted))
            return passed
        hold, held = self._claim(lanes, deadline)
        repeats = self._repeats(by_lane, held)
        sending = Sending(self.sink, held, reject, self._services, deadline)
        sending.finished |= passed | repeats
        # If this raises, there is no commit: the lanes stay held and open, as after a kill.
        sending.run(self._pending(records, wanted, held, sending.finished))
        now = self._services.clock.now()
        for lane, state in held.items():
            if state.stopped:
                sending.finished -= set(by_lane[lane])
            elif not state.unread:
                state.finish(by_lane[lane], sending.finished, passed, now)
        self._commit(held, hold)
        self._services.count(counters.SKIPPED, len(repeats - passed))
        for cause_text, count in sending.causes.items():
            self._report(cause_text, count)
        return sending.finished

    def recover(self, lane: Lane, end: Position, deadline: Deadline) -> Checkpoint:
        """The lane's checkpoint, with no send up to `end` left in doubt. Raises NotNow."""
        checkpoint = self.checkpoints.read([lane])[lane]
        if not checkpoint.opened_by or checkpoint.progress.position >= end or not self.sink.settle_seconds:
            return checkpoint
        hold, held = self._claim([lane], deadline)
        self._commit(held, hold)
        if lane not in held or held[lane].unread:
            raise NotNow("an earlier send on this lane is still in doubt; replay again in a minute")
        return held[lane].checkpoint

    def _claim(self, lanes: Sequence[Lane], deadline: Deadline) -> tuple[Hold, dict[Lane, HeldLane]]:
        """Rule 1, then rule 3 for the lanes that were left open."""
        clock, sink = self._services.clock, self.sink
        holder = f"{int(clock.random() * 2**52):013x}{int(clock.random() * 2**52):013x}"
        hold = Hold(holder, clock.now(), deadline.at + sink.settle_seconds + LAMBDA_CLOCK_MARGIN)
        claimed = self.checkpoints.claim(lanes, hold)
        held = {lane: HeldLane(stored, hold, reads_back=sink.settle_seconds > 0) for lane, stored in claimed.items()}
        if len(held) < len(lanes):
            self._services.log.info(
                "Lanes could not be claimed", extra={"sink": sink.scope.sink, "lanes": len(lanes) - len(held)}
            )
        if unread := {sink.scope.lane_id(lane): state for lane, state in held.items() if state.unread}:
            self._services.count(counters.READ_BACKS, 1)
            try:
                read_back(unread, sink, deadline)
            except NotNow as cause:
                self._report(f"the read-back is not finished: {cause}", 0)
        return hold, held

    def _commit(self, held: Mapping[Lane, HeldLane], hold: Hold) -> None:
        self.checkpoints.commit({lane: state.released() for lane, state in held.items() if state.needs_commit}, hold)

    def _repeats(self, by_lane: Mapping[Lane, list[Record]], held: Mapping[Lane, HeldLane]) -> set[Record]:
        """The records that are proven delivered."""
        repeats: set[Record] = set()
        for lane, state in held.items():
            records, progress = by_lane[lane], state.checkpoint.progress
            if not progress.ahead and records[0].mark > progress.position:
                continue
            covered = {record for record in records if state.covers(record)}
            if lane.is_message or lane.replay:
                repeats |= covered
            elif any(is_from_new_stream(state.checkpoint, record.source.timestamp) for record in covered):
                self._stop(lane, state)
            else:
                repeats |= covered
                # Not the covered records themselves: Lambda may have given up on those before the checkpoint passed.
                state.prove([*state.checkpoint.latest, *progress.ahead])
        return repeats

    def _stop(self, lane: Lane, state: HeldLane) -> None:
        state.stopped = True
        self._services.count(counters.STOPPED_LANES, 1)
        self._services.log.error(
            "A lane is stopped: new records lie below its checkpoint, so the stream or topic was created anew "
            "or its log was truncated. "
            f"Set generation = {self.sink.scope.generation + 1} in the route's [source] and deploy",
            extra={"sink": self.sink.scope.sink, "lane": lane.name},
        )

    def _pending(
        self, records: Sequence[Record], wanted: Wanted, held: Mapping[Lane, HeldLane], finished: set[Record]
    ) -> dict[str, deque[Pending]]:
        """What is left to do in each chain, up to its first record that has to wait."""
        usable = {lane for lane, state in held.items() if not state.unread and not state.stopped}
        chains: dict[str, deque[Pending]] = {}
        waiting: set[str] = set()
        newest = max((record.source.timestamp for record in records), default=0)
        for record in records:
            chain = record.source.order_key
            if record in finished or chain in waiting:
                continue
            verdict = wanted[record]
            if isinstance(verdict, Verdict) or record.source.lane not in usable:
                waiting.add(chain)
                continue
            if (queue := chains.get(chain)) is None:
                queue = chains[chain] = deque()
            try:
                if verdict is None:
                    parcel = self.sink.prepare(record)
                    parcel.newest = newest
                    queue.append(parcel)
                else:
                    queue.append((record, verdict))
            except BadRecord as error:
                queue.append((record, error.with_traceback(None)))
        return chains

    def _report(self, cause: str, records: int) -> None:
        self._services.log.warning(
            "Records stay in the source", extra={"sink": self.sink.scope.sink, "cause": cause, "records": records}
        )
