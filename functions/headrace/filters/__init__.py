"""The filters of a route, in the order in which they run."""

from headrace.filters.base import Filter
from headrace.model.loading import load_type
from headrace.model.services import Services
from headrace.route.model import KafkaSource, Route, SqsSource

_TYPES = {
    "Where": "where.runtime.Where",
    "Map": "map.runtime.Map",
    "Python": "python.runtime.Python",
    "RollbackBuffer": "rollback_buffer.runtime.RollbackBuffer",
}


def build_source_filters(route: Route, services: Services) -> list[Filter]:
    """The filters that see a record before it is decoded."""
    source = route.source
    if isinstance(source, SqsSource) and source.message_filtering:
        name = "literal.Literal" if source.message_filtering == "literal" else "jsonpath.JsonPath"
        return [_build(name, source, route, services)]
    return []


def build_filters(route: Route, services: Services) -> list[Filter]:
    """The filters that see decoded records."""
    filters = [_build(_TYPES[config.type], config, route, services) for config in route.filters]
    source = route.source
    if isinstance(source, KafkaSource):
        name = "python.runtime.ApplyFunction" if source.apply_function else "tombstones.Tombstones"
        filters.insert(0, _build(name, source, route, services))
    return filters


def _build(name: str, config: object, route: Route, services: Services) -> Filter:
    built: Filter = load_type(__name__, name)(config, route, services)
    return built
