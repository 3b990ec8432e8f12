"""Where records go. A route imports only the sinks that it uses."""

from importlib import import_module

from headrace.model.identity import Scope
from headrace.model.services import Services
from headrace.route.model import Route, SinkConfig
from headrace.sinks.base import Sink
from headrace.sources.base import Source

_MODULES = {
    "AirflowAsset": "airflow_asset",
    "AirflowDagRun": "airflow_dag_run",
    "AwsSqs": "aws_sqs",
    "AwsS3": "aws_s3",
}


def build_sink(config: SinkConfig, route: Route, source: Source, services: Services) -> Sink:
    sink_class = getattr(import_module(f"{__name__}.{_MODULES[config.type]}.runtime"), config.type)
    sink: Sink = sink_class(config, Scope(route.name, config.name, route.source.generation), source, services)
    return sink
