"""For tests of routes."""

from headrace.testing.events import Message, kafka_event, kinesis_event, sqs_event

__all__ = ["Message", "kafka_event", "kinesis_event", "sqs_event"]
