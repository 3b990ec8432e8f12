"""The rule "settle": after a send with an unknown outcome, nothing follows until it is found or cannot arrive."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from headrace.delivery.lane import ClaimedLane
from headrace.delivery.read_back import apply_receipt
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.model.identity import Lane
from headrace.model.record import Record
from headrace.sinks.base import ReadBackSink, Sink

LAMBDA_CLOCK_MARGIN = 2
"""How far the clocks of two invocations may differ."""
_LOOKS = 3


def settled_by(sink: Sink, given_up_at: float) -> float:
    """When a send that is given up at that time is stored or lost for good, by any invocation's clock."""
    return given_up_at + (sink.settle_seconds if isinstance(sink, ReadBackSink) else 0) + LAMBDA_CLOCK_MARGIN


def settle(
    records: Sequence[Record], began: float, lanes: Mapping[Lane, ClaimedLane], sink: ReadBackSink, deadline: Deadline
) -> None:
    """Puts the lanes of a send in doubt, and looks for the send. If it turns up, they are clear and cover it."""
    settled = settled_by(sink, deadline.clock.now())
    doubted = {sink.scope.lane_id(name): lanes[name] for name in {record.source.lane for record in records}}
    for lane in doubted.values():
        lane.doubt_send(began, settled)
    # Missing the send is safe, so this look needs none of the read-back's wide margin.
    with suppress(NotNow):
        for attempt in range(_LOOKS):
            if not deadline.back_off(attempt):
                return
            for arrival in sink.read_back(began - LAMBDA_CLOCK_MARGIN, settled, deadline):
                apply_receipt(arrival, doubted)
                if arrival.receipt and all(lanes[record.source.lane].covers(record) for record in records):
                    for lane in doubted.values():
                        lane.confirm_send()
                    return
