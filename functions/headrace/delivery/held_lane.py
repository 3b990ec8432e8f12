"""One lane, from its claim to the checkpoint that its commit stores."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from headrace.model.errors import NotNow
from headrace.model.position import START, Span, parse_position
from headrace.model.progress import merge
from headrace.model.record import Record
from headrace.model.timestamps import CLEARLY_NEWER, IMPLAUSIBLE
from headrace.state.checkpoint import Checkpoint
from headrace.state.checkpoints import Hold

_PROVEN_SPANS = 16
_ROUNDING = 0.0005


def is_from_new_stream(checkpoint: Checkpoint, timestamp: float) -> bool:
    """Whether a record that the checkpoint covers is younger than every record that it was moved for."""
    return timestamp > (checkpoint.newest + _ROUNDING if checkpoint.newest else checkpoint.advanced_at + CLEARLY_NEWER)


class HeldLane:
    def __init__(self, checkpoint: Checkpoint, hold: Hold, *, reads_back: bool) -> None:
        self.checkpoint = checkpoint
        self.needs_commit = checkpoint.holder == hold.holder
        self.unread = reads_back and self.needs_commit and checkpoint.opened_by != hold.holder
        """Another invocation left the lane open, and the sink has not yet told what arrived."""
        self.doubt: tuple[float, float] | None = None
        """When a send of ours with an unknown outcome began, and when it will have settled."""
        self.stopped = False

    def covers(self, record: Record) -> bool:
        return self.checkpoint.progress.covers(record.mark)

    def found(self, first: str, last: str, at: float, newest: float) -> None:
        """Move past a span that a receipt in the sink lists."""
        try:
            span = parse_position(first), parse_position(last)
        except ValueError:
            raise NotNow("Airflow masks part of a receipt, because one of its passwords is a short number") from None
        old = self.checkpoint
        if span[1] > old.progress.position:
            self.checkpoint = replace(
                old,
                progress=old.progress.advanced(span[1]),
                advanced_at=max(old.advanced_at, old.opened_at, at),
                newest=max(old.newest, newest),
            )
            self.prove([span])

    def prove(self, spans: Sequence[Span]) -> None:
        proven = merge([*self.checkpoint.proven, *spans])[-_PROVEN_SPANS:]
        self.checkpoint = replace(self.checkpoint, proven=tuple(proven))

    def finish(
        self, records: Sequence[Record], finished: Container[Record], passed: Container[Record], now: float
    ) -> None:
        """Take in what became of the lane's records. `passed` are those of `finished` that needed no send."""
        old = self.checkpoint
        prefix = next((count for count, record in enumerate(records) if record not in finished), len(records))
        position = records[prefix - 1].mark if prefix else START
        progress = old.progress.advanced(position, spans_of(records[prefix:], finished, passed))
        if progress != old.progress:
            # One absurd timestamp must not blind the check for a re-created topic for good.
            newest = old.newest if old.newest < now + IMPLAUSIBLE else now
            newest = max(newest, *(record.source.timestamp for record in records if record in finished))
            first = next((record for record in records[:prefix] if record.mark > old.progress.position), None)
            latest = ((first.mark, position),) if first and not first.source.lane.is_message else old.latest
            self.checkpoint = replace(old, progress=progress, advanced_at=now, newest=newest, latest=latest)

    def released(self) -> Checkpoint:
        """Closed and free, unless something is still in doubt."""
        released = replace(self.checkpoint, holder="", stopped=self.stopped)
        if self.unread:
            return released
        if self.doubt:
            began, settled = self.doubt
            return replace(released, opened_by=self.checkpoint.holder, opened_at=began, held_until=settled, read_to=0)
        return replace(released, opened_by="", opened_at=0, held_until=0, read_to=0)


def spans_of(records: Sequence[Record], inside: Container[Record], filler: Container[Record] = ()) -> list[Span]:
    """The runs of neighbouring records that are `inside`. Fillers join two runs, but never make one."""
    spans: list[Span] = []
    running = False
    for record in records:
        if record in filler:
            continue
        if record not in inside:
            running = False
        elif running:
            spans[-1] = (spans[-1][0], record.mark)
        else:
            spans.append((record.mark, record.mark))
            running = True
    return spans
