"""What each source needs on AWS. The module of a source has its name, and defines one `SourceInfra`."""

from pkgutil import extend_path
from typing import Any

from headrace.model.loading import load_part
from headrace.route import Route
from headrace_cdk.sources.base import SourceInfra

__all__ = ["SourceInfra", "source_infra"]
__path__ = extend_path(__path__, __name__)


def source_infra(route: Route) -> SourceInfra[Any]:
    return load_part("headrace_cdk", route.source, SourceInfra)(route.source, route)
