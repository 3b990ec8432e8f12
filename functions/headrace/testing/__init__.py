"""For tests of routes: `try_route` runs one with no AWS and no network, on events built from plain values."""

from headrace.sources.kafka.samples import kafka_event
from headrace.sources.kinesis.samples import kinesis_event
from headrace.sources.samples import Message
from headrace.sources.sqs.samples import sqs_event
from headrace.testing.results import Fate, Trial
from headrace.testing.trial import try_route

__all__ = ["Fate", "Message", "Trial", "kafka_event", "kinesis_event", "sqs_event", "try_route"]
