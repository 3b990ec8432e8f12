"""Lambda's events, filled with the benchmarks' records."""

from typing import Any

from benchmarks.records import USUAL_BYTES, messages
from benchmarks.rig.routes import Source
from headrace.testing import kafka_event, kinesis_event, sqs_event


def event_of(source: Source, numbers: range, size: int = USUAL_BYTES, lanes: int = 1) -> dict[str, Any]:
    """Positions follow the numbers. Only Kafka's batches span several lanes."""
    if source == "Kinesis":
        return kinesis_event(messages(numbers, size), start=numbers.start)
    if source == "SQS":
        return sqs_event(messages(numbers, size), start=numbers.start)
    events = [
        kafka_event(messages(numbers[lane::lanes], size), partition=lane, start=numbers.start) for lane in range(lanes)
    ]
    return events[0] | {"records": {lane: its for event in events for lane, its in event["records"].items() if its}}
