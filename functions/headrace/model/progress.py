"""Which records of a lane a sink is finished with."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

import msgspec

from headrace.model.position import START, Position, Span


class Progress(msgspec.Struct, frozen=True):
    position: Position = START
    """Everything up to here is finished."""
    ahead: tuple[Span, ...] = ()
    """Finished spans past it: while one FIFO group fails, the others go on."""

    def covers(self, position: Position) -> bool:
        return position <= self.position or within(self.ahead, position)

    def advanced(self, position: Position, spans: Iterable[Span] = ()) -> "Progress":
        (_, position), *ahead = merge([(START, self.position), (START, position), *self.ahead, *spans])
        return Progress(position, tuple(ahead))


def within(spans: Sequence[Span], position: Position) -> bool:
    """`spans` are sorted and do not overlap, as `merge` leaves them."""
    after = bisect_right(spans, position, key=lambda span: span[0])
    return after > 0 and position <= spans[after - 1][1]


def merge(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged
