"""How the streams and queues that a stack creates are sized to outlast an outage."""

from math import ceil

from headrace.route import Route, defaults

OUTAGE_SECONDS = 6 * 3600
STREAM_RETENTION_DAYS = 7
QUEUE_RETENTION_DAYS = 14
SHORTEST_VISIBILITY_SECONDS = 60
"""Keeps the receive count under SQS's limit of 1,000."""

_LONGEST_BACK_OFF_SECONDS = 900
_SPARE_RECEIVES = 5


def visibility_seconds(route: Route) -> int:
    """Of a source queue: six timeouts and the batch window, as Lambda's guide advises."""
    advised = 6 * route.function.timeout_seconds + (defaults.batch_window_seconds(route) or 0)
    return max(advised, SHORTEST_VISIBILITY_SECONDS)


def max_receive_count(visibility: int) -> int:
    """Enough even when nothing backs off, as when the function cannot start."""
    return ceil(OUTAGE_SECONDS / min(visibility, _LONGEST_BACK_OFF_SECONDS)) + _SPARE_RECEIVES
