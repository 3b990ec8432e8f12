"""Rule 3: ask the sink what arrived on lanes that another invocation left open."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from headrace.delivery.held_lane import HeldLane
from headrace.model.deadline import Deadline
from headrace.model.receipt import Arrival
from headrace.model.timestamps import SINK_CLOCK_MARGIN
from headrace.sinks.base import Sink


def read_back(lanes: Mapping[str, HeldLane], sink: Sink, deadline: Deadline) -> None:
    """Raises NotNow if it cannot finish; the lanes then keep how far it came. `lanes` are keyed by their digest."""
    for since, until, waiting in _shared_windows([lane for lane in lanes.values() if lane.unread]):
        reached = 0.0
        try:
            for arrival in sink.read_back(since, until, deadline):
                apply_receipt(arrival, lanes)
                reached = arrival.at
            reached = float("inf")
        finally:
            for lane in waiting:
                start, end = _window(lane)
                if reached > end:
                    lane.unread = False
                elif reached > start:
                    lane.checkpoint = replace(lane.checkpoint, read_to=reached)


def apply_receipt(arrival: Arrival, lanes: Mapping[str, HeldLane]) -> None:
    if receipt := arrival.receipt:
        for lane_id, first, last in receipt.spans:
            if lane_id in lanes:
                lanes[lane_id].found(first, last, arrival.at, receipt.newest)


def _window(lane: HeldLane) -> tuple[float, float]:
    checkpoint = lane.checkpoint
    return max(checkpoint.opened_at - SINK_CLOCK_MARGIN, checkpoint.read_to), checkpoint.held_until + SINK_CLOCK_MARGIN


def _shared_windows(lanes: list[HeldLane]) -> Iterator[tuple[float, float, list[HeldLane]]]:
    """Lanes whose windows overlap are read once. Messages opened hours apart skip the hours between."""
    waiting: list[HeldLane] = []
    since = until = 0.0
    for lane in sorted(lanes, key=_window):
        start, end = _window(lane)
        if waiting and start > until:
            yield since, until, waiting
            waiting = []
        since, until = (since, max(until, end)) if waiting else (start, end)
        waiting.append(lane)
    if waiting:
        yield since, until, waiting
