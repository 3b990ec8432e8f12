"""What each sink needs on AWS. The module of a sink has its name, and defines one `SinkInfra`."""

from pkgutil import extend_path
from typing import Any

from headrace.model.loading import load_part
from headrace.route import Route
from headrace.sinks.config import SinkConfig
from headrace_cdk.sinks.base import SinkInfra

__all__ = ["SinkInfra", "sink_infra"]
__path__ = extend_path(__path__, __name__)


def sink_infra(config: SinkConfig, route: Route) -> SinkInfra[Any]:
    return load_part("headrace_cdk", config, SinkInfra)(config, route)
