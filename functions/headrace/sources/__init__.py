"""Lambda's events, read into records. Each folder is a source, with a `config.py` and a `runtime.py`."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from headrace.model.loading import load_runtime
from headrace.model.services import Services
from headrace.sources.base import Source

if TYPE_CHECKING:  # It imports this package, for its configs.
    from headrace.route import Route

__path__ = extend_path(__path__, __name__)


def build_source(route: "Route", services: Services) -> Source:
    return load_runtime(route.source, Source)(route.source, services)
