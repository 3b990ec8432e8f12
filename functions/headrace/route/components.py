"""The types of sources, sinks and filters, found by their folders. A route imports only those that it names."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

from headrace.config.table import ComponentConfig
from headrace.model.loading import component_names, load_subclass
from headrace.route.spelling import loose


def config_class(kind: str, written_type: str) -> Any:
    """The class for what the user wrote as `type`, or None."""
    name = next((name for name in component_names(kind) if loose(name) == loose(written_type)), None)
    return name and load_subclass(f"headrace.{kind}.{name}.config", ComponentConfig)


def config_classes(kind: str) -> dict[str, Any]:
    """All of a kind, by their `type`."""
    classes = sorted((config_class(kind, name) for name in component_names(kind)), key=lambda config: config.rank)
    return {config.__struct_config__.tag: config for config in classes}


if TYPE_CHECKING:
    from headrace.filters.config import FilterConfig
    from headrace.sinks.config import SinkConfig
    from headrace.sources.config import SourceConfig

    AnySource = SourceConfig
    AnyFilter = FilterConfig
    AnySink = SinkConfig
else:

    def __getattr__(name: str) -> Any:
        """msgspec converts to a union of all types, and makes a schema of one. Only who asks for it imports them."""
        if kind := {"AnySource": "sources", "AnyFilter": "filters", "AnySink": "sinks"}.get(name):
            return reduce(or_, config_classes(kind).values())
        raise AttributeError(name)
