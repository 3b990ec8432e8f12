"""A route's filters in a replay, whose records come out of order and must not change what a filter has stored."""

from collections.abc import Sequence

from headrace.filters.base import Filter, ReleasingFilter, StatefulFilter
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.model.limits import TOO_DEEP, TOO_MANY_VALUES
from headrace.model.record import Held, Record, SourceRecord
from headrace.route import Route
from headrace.state.dead_letters import DeadLetter

_FROM_A_FILTER = ("Where failed ", "Map failed ", "Map gave ", "the result of ")
_NO_BUFFER = (
    "the route no longer has a RollbackBuffer, so it is not known which filters this event has passed; "
    "put it back with min_depth = 0 for the replay"
)


def for_replay(filters: Sequence[Filter]) -> list[Filter]:
    return [step.in_replay() if isinstance(step, StatefulFilter) else step for step in filters]


def resume(
    letter: DeadLetter, entry: SourceRecord, route: Route, filters: Sequence[Filter], deadline: Deadline
) -> list[Record]:
    """A letter's released event, through those of the route's `filters` that it has not passed. Raises NotNow."""
    event = letter.released
    assert event
    reason = event.first_reason or letter.reason
    record = Record(entry, event.data, event.key, event.headers, path=letter.path, changed=True)
    record.structured, record.held = event.structured, Held(event.data, event.structured)
    for at, step in enumerate(filters):
        if isinstance(step, ReleasingFilter):
            return step.resume(record, event, reason, for_replay(filters[at + 1 :]), deadline)
    if route.filters and (event.filters_passed is not None or not is_from_a_sink(reason)):
        raise NotNow(_NO_BUFFER)
    return [record]


def is_from_a_sink(reason: str) -> bool:
    by_function = reason.split(" ")[1:2] == ["raised"]
    return not (by_function or reason.startswith(_FROM_A_FILTER) or reason in (TOO_DEEP, TOO_MANY_VALUES))
