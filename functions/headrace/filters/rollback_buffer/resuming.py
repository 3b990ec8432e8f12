"""Where in a route's filters the dead letter of a released event goes on, so that each runs on it once."""

from collections.abc import Sequence

from headrace.filters.base import Filter, apply_filters
from headrace.filters.config import FilterConfig
from headrace.filters.replaying import is_from_a_sink
from headrace.filters.rollback_buffer.chain import read_event
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, NotNow
from headrace.model.record import Record, Verdict
from headrace.route import Route
from headrace.state.dead_letters import Released

_UNCLEAR = (
    "an earlier release stored this letter, and it is not clear which filters its event has passed; "
    "set released.filters_passed in the letter to their number, counted from the RollbackBuffer"
)
_DROPPED = (
    "a filter drops this event, which an earlier release stored after other filters had changed it; "
    "if that is meant, delete the letter"
)


def finish_filtering(
    record: Record, event: Released, reason: str, route: Route, later: Sequence[Filter], deadline: Deadline
) -> list[Record]:
    """`later` are the route's last filters, from the one after the buffer. Raises NotNow."""
    if event.filters_passed is not None:
        return apply_filters(later[event.filters_passed :], [record], deadline)
    # Release 0.1 stored the event as the failing step got it, and only the reason names that step.
    split = len(route.filters) - len(later)
    changed = _is_changed(event, route, before=route.filters[: split - 1])
    records = apply_filters(later[_infer_passed(event, reason, route.filters[split:], changed) :], [record], deadline)
    if record.verdict is Verdict.DROPPED and changed:
        raise NotNow(_DROPPED)
    return records


def _infer_passed(event: Released, reason: str, after: Sequence[FilterConfig], changed: bool) -> int:
    """The data outranks the reason, which a replay by release 0.1 may have overwritten."""
    changing = [at for at, step in enumerate(after) if step.replaces_data != "never"]
    least = changing[0] + 1 if changing and changed else 0
    most = len(after)
    if not event.structured and _is_chain_event(event):
        most = next((at for at in changing if after[at].replaces_data == "always"), most)
    possible = range(least, most + 1)
    if is_from_a_sink(reason):
        named = [most]
    else:
        culprit = reason.removeprefix("the result of ")
        named = [at for at, step in enumerate(after) if at in possible and culprit.startswith(f"{step.label} ")]
    # A Where changes nothing, so places that only a Where lies between are one place.
    places = {max((at + 1 for at in changing if at < place), default=0) for place in named or possible}
    if len(places) != 1:
        raise NotNow(_UNCLEAR)
    return places.pop()


def _is_changed(event: Released, route: Route, before: Sequence[FilterConfig]) -> bool:
    """Whether a filter after the buffer has replaced the data. A function can do so without a trace."""
    may_be_held_structured = route.source.user_functions or any(step.replaces_data != "never" for step in before)
    return not _is_chain_event(event) or (event.structured and not may_be_held_structured)


def _is_chain_event(event: Released) -> bool:
    try:
        read_event(event.data)
    except BadRecord:
        return False
    return True
