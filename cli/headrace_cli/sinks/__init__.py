"""What the command knows of each sink, in a file of the sink's name."""

from pkgutil import extend_path
from typing import Any

from headrace.model.loading import load_part
from headrace.sinks.config import SinkConfig
from headrace_cli.sinks.base import CliSink

__path__ = extend_path(__path__, __name__)


def sink_for(config: SinkConfig) -> CliSink[Any]:
    return load_part("headrace_cli", config, CliSink)(config)
