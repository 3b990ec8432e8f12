"""Events for `headrace try` and for tests of routes."""

import uuid
from collections.abc import Iterable
from typing import Any

from headrace.sources.kafka.config import KafkaSource
from headrace.sources.samples import ACCOUNT, REGION, as_base64, as_bytes, numbered


def sample_event(config: KafkaSource, records: Iterable[Any], start: int) -> dict[str, Any]:
    return kafka_event(records, topic=config.topics[0], start=start)


def kafka_event(records: Iterable[Any], *, topic: str = "topic", partition: int = 0, start: int = 0) -> dict[str, Any]:
    """None is a tombstone."""
    messages = [
        {
            "topic": topic,
            "partition": partition,
            "offset": offset,
            "timestamp": int(message.timestamp * 1000),
            "timestampType": "CREATE_TIME",
            "key": None if message.key is None else as_base64(message.key),
            "value": None if message.value is None else as_base64(message.value),
            "headers": [{name: list(memoryview(as_bytes(value)).cast("b"))} for name, value in message.headers.items()],
        }
        for offset, message in numbered(records, start)
    ]
    return {
        "eventSource": "aws:kafka",
        "eventSourceArn": f"arn:aws:kafka:{REGION}:{ACCOUNT}:cluster/cluster/{uuid.UUID(int=0)}-1",
        "records": {f"{topic}-{partition}": messages},
    }
