"""Where in a route's filters the dead letter of a released event goes on, so that each runs on it once."""

from collections.abc import Sequence

from headrace.filters.base import Filter, apply_filters
from headrace.filters.config import FilterConfig
from headrace.filters.map.config import MapFilter
from headrace.filters.python.config import PythonFilter
from headrace.filters.rollback_buffer.chain import read_event
from headrace.filters.rollback_buffer.config import RollbackBufferFilter
from headrace.filters.where.config import WhereFilter
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, NotNow
from headrace.model.limits import TOO_DEEP, TOO_MANY_VALUES
from headrace.model.record import Held, Record, SourceRecord, Verdict
from headrace.route import Route
from headrace.sources.kafka.config import KafkaSource
from headrace.state.dead_letters import DeadLetter, Released

_FROM_A_FILTER = ("Where failed ", "Map failed ", "Map gave ", "the result of ")
_NO_BUFFER = (
    "the route no longer has a RollbackBuffer, so it is not known which filters this event has passed; "
    "put it back with min_depth = 0 for the replay"
)
_UNCLEAR = (
    "an earlier release stored this letter, and it is not clear which filters its event has passed; "
    "set released.filters_passed in the letter to their number, counted from the RollbackBuffer"
)
_DROPPED = (
    "a filter drops this event, which an earlier release stored after other filters had changed it; "
    "if that is meant, delete the letter"
)


def resume(
    letter: DeadLetter, entry: SourceRecord, route: Route, filters: Sequence[Filter], deadline: Deadline
) -> list[Record]:
    """The letter's event, through those of the route's `filters` that it has not passed. Raises NotNow."""
    event = letter.released
    assert event
    left = _filters_left(event, event.first_reason or letter.reason, route)
    record = Record(entry, event.data, event.key, event.headers, path=letter.path, changed=True)
    record.structured, record.held = event.structured, Held(event.data, event.structured)
    records = apply_filters(filters[len(filters) - left :], [record], deadline)
    if record.verdict is Verdict.DROPPED and event.filters_passed is None and _is_changed(event, route):
        raise NotNow(_DROPPED)
    return records


def _filters_left(event: Released, reason: str, route: Route) -> int:
    buffer = _buffer_in(route)
    if buffer is None:
        if route.filters and (event.filters_passed is not None or not _is_from_a_sink(reason)):
            raise NotNow(_NO_BUFFER)
        return 0
    after = route.filters[buffer + 1 :]
    passed = event.filters_passed
    return len(after[_infer_passed(event, reason, after, route) if passed is None else passed :])


def _infer_passed(event: Released, reason: str, after: Sequence[FilterConfig], route: Route) -> int:
    """Release 0.1 stored the event as the failing step got it, and only the reason names that step.

    The data outranks the reason, which a replay by that release may have overwritten.
    """
    changing = [at for at, step in enumerate(after) if not isinstance(step, WhereFilter)]
    least = changing[0] + 1 if changing and _is_changed(event, route) else 0
    most = len(after)
    if not event.structured and _is_chain_event(event):
        most = next((at for at in changing if isinstance(after[at], MapFilter)), most)
    possible = range(least, most + 1)
    if _is_from_a_sink(reason):
        named = [most]
    else:
        named = [at for at, step in enumerate(after) if at in possible and _gives(step, reason)]
    # A Where changes nothing, so places that only a Where lies between are one place.
    places = {max((at + 1 for at in changing if at < place), default=0) for place in named or possible}
    if len(places) != 1:
        raise NotNow(_UNCLEAR)
    return places.pop()


def _is_from_a_sink(reason: str) -> bool:
    by_function = reason.split(" ")[1:2] == ["raised"]
    return not (by_function or reason.startswith(_FROM_A_FILTER) or reason in (TOO_DEEP, TOO_MANY_VALUES))


def _gives(step: FilterConfig, reason: str) -> bool:
    name = step.function if isinstance(step, PythonFilter) else step.type
    return reason.removeprefix("the result of ").startswith(f"{name} ")


def _is_changed(event: Released, route: Route) -> bool:
    """Whether a filter after the buffer has replaced the data. A function can do so without a trace."""
    before = route.filters[: _buffer_in(route)]
    may_be_held_structured = any(not isinstance(step, WhereFilter) for step in before) or (
        isinstance(route.source, KafkaSource) and route.source.apply_function is not None
    )
    return not _is_chain_event(event) or (event.structured and not may_be_held_structured)


def _is_chain_event(event: Released) -> bool:
    try:
        read_event(event.data)
    except BadRecord:
        return False
    return True


def _buffer_in(route: Route) -> int | None:
    return next((at for at, step in enumerate(route.filters) if isinstance(step, RollbackBufferFilter)), None)
