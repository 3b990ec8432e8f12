"""The blocks of one chain that are not yet deep enough, and what each event does to them."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

import msgspec

from headrace.filters.rollback_buffer.chain import ORIGIN, Action, ChainEvent, Point

_REMEMBERED_POINTS = 100
_slot = attrgetter("point.slot")


class Run(msgspec.Struct, frozen=True, array_like=True):
    """Neighbouring events in one stored segment."""

    segment: str
    start: int
    stop: int


class HeldBlock(msgspec.Struct):
    point: Point
    events: list[Run]

    def add(self, run: Run) -> None:
        if self.events and (self.events[-1].segment, self.events[-1].stop) == (run.segment, run.start):
            run = Run(run.segment, self.events.pop().start, run.stop)
        self.events.append(run)


class HeldChain(msgspec.Struct):
    held: list[HeldBlock] = []
    """In slot order."""
    forwarded: list[Point] = []
    """The latest blocks that consumers have."""
    forwarded_earlier: int = ORIGIN.slot
    """The highest slot at which consumers may have a block from before those."""
    undone: Point | None = None
    """The block whose undo is being forwarded. A block that was split is undone by several events."""

    def advance(self, event: ChainEvent, stored: Run, min_depth: int) -> list[Run]:
        """Take in one event, kept at `stored`. Returns the events to forward now, in order."""
        if event.action is Action.UNDO:
            return [stored] if self._undo(event.point) else []
        self.undone = None
        if event.action is Action.RESET:
            return [stored] if self._reset(event.point) else []
        return self._apply(event.point, stored, min_depth)

    def _apply(self, point: Point, stored: Run, min_depth: int) -> list[Run]:
        if (at := self._find(point)) is not None:
            self.held[at].add(stored)
            return []
        if point in self.forwarded or (self.forwarded and point.slot < self.forwarded[-1].slot):
            return [stored]  # it comes late, and is deep enough already
        self.held.insert(bisect_right(self.held, point.slot, key=_slot), HeldBlock(point, [stored]))
        ready = self.held[: max(0, len(self.held) - min_depth)]
        del self.held[: len(ready)]
        self.forwarded += [block.point for block in ready]
        while len(self.forwarded) > _REMEMBERED_POINTS:
            self.forwarded_earlier = self.forwarded.pop(0).slot
        return [run for block in ready for run in block.events]

    def _undo(self, point: Point) -> bool:
        """Whether consumers have the block."""
        if (at := self._find(point)) is not None:
            del self.held[at]
            return False
        if point in self.forwarded:
            self.forwarded.remove(point)
        elif point.slot <= self.forwarded_earlier:
            self.forwarded_earlier = point.slot - 1
        elif point != self.undone:
            return False
        self.undone = point
        return True

    def _reset(self, point: Point) -> bool:
        """Whether consumers have a block after the point."""
        # Two blocks can share a slot, so a point that is known counts by its place.
        if (at := self._find(point)) is not None:
            del self.held[at + 1 :]
            return False
        del self.held[bisect_left(self.held, point.slot, key=_slot) :]
        if point in self.forwarded:
            kept = self.forwarded.index(point) + 1
        else:
            kept = sum(known.slot < point.slot for known in self.forwarded)
        reached = kept < len(self.forwarded) or point.slot < self.forwarded_earlier
        del self.forwarded[kept:]
        self.forwarded_earlier = min(self.forwarded_earlier, point.slot)
        return reached

    def _find(self, point: Point) -> int | None:
        same_slot = range(bisect_left(self.held, point.slot, key=_slot), bisect_right(self.held, point.slot, key=_slot))
        return next((at for at in same_slot if self.held[at].point == point), None)
