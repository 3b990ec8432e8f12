"""Lambda's events, read into records."""

from collections.abc import Callable
from typing import Any

from headrace.model.services import Services
from headrace.route.model import Route
from headrace.sources.base import Source
from headrace.sources.kafka.runtime import Kafka
from headrace.sources.kinesis.runtime import Kinesis
from headrace.sources.sqs.runtime import Sqs

_SOURCES: dict[str, Callable[[Any, Services], Source]] = {"Kinesis": Kinesis, "Sqs": Sqs, "Kafka": Kafka}


def build_source(route: Route, services: Services) -> Source:
    return _SOURCES[route.source.type](route.source, services)
