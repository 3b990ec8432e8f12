"""What keeps, drops or changes records. Each folder is a filter, with a `config.py` and a `runtime.py`."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from headrace.filters.base import Filter
from headrace.model.loading import load_runtime, load_subclass
from headrace.model.services import Services

if TYPE_CHECKING:  # These import this package, for its configs.
    from headrace.route import Route
    from headrace.sources.config import OwnFilter

__path__ = extend_path(__path__, __name__)


def build_source_filters(route: "Route", services: Services) -> list[Filter]:
    """The filters that see a record before it is decoded."""
    return _brought_by_source(route.source.filter_before_decoding, route, services)


def build_filters(route: "Route", services: Services) -> list[Filter]:
    """The filters that see decoded records, in the order in which they run."""
    filters = [load_runtime(config, Filter)(config, route, services) for config in route.filters]
    return _brought_by_source(route.source.filter_after_decoding, route, services) + filters


def _brought_by_source(own: "OwnFilter | None", route: "Route", services: Services) -> list[Filter]:
    if own is None:
        return []
    module = f"headrace.sources.{route.source.component}.{own.module}"
    return [load_subclass(module, Filter)(route.source, route, services)]
