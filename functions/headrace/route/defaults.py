"""What a route gets where it is silent, for the stacks and the local stand-in alike."""

from headrace.route.route import Route
from headrace.sources.config import BATCH_SIZE as BATCH_SIZE

MEMORY_MB = 1024


def batch_size(route: Route) -> int:
    return route.source.batch_size or route.source.default_batch_size(route.sinks)


def batch_window_seconds(route: Route) -> int | None:
    """None leaves Lambda's own."""
    written = route.source.batch_window_seconds
    return route.source.default_batch_window(route.sinks) if written is None else written


def memory_mb(route: Route) -> int:
    return route.function.memory_mb or MEMORY_MB
