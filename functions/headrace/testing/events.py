"""Lambda's events, built from plain values."""

import base64
import hashlib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from headrace.model.values import result_bytes

_REGION = "us-east-1"
_ACCOUNT = "123456789012"
_FIRST_SEQUENCE_NUMBER = 49 * 10**54
_TIMESTAMP = 1_767_225_600.0


@dataclass(frozen=True)
class Message:
    """A record with more than a value. Bytes and text are sent as they are, and other values as JSON."""

    value: Any
    key: str | None = None
    """The partition key, Kafka key or message group."""
    headers: Mapping[str, str | bytes] = field(default_factory=dict)
    """Kafka headers or SQS attributes."""
    timestamp: float = _TIMESTAMP


def kinesis_event(records: Iterable[Any], *, stream: str = "stream", shard: int = 0, start: int = 0) -> dict[str, Any]:
    return {
        "Records": [
            {
                "eventSource": "aws:kinesis",
                "eventSourceARN": f"arn:aws:kinesis:{_REGION}:{_ACCOUNT}:stream/{stream}",
                "eventID": f"shardId-{shard:012}:{_FIRST_SEQUENCE_NUMBER + number}",
                "awsRegion": _REGION,
                "kinesis": {
                    "partitionKey": message.key or "key",
                    "sequenceNumber": str(_FIRST_SEQUENCE_NUMBER + number),
                    "approximateArrivalTimestamp": message.timestamp,
                    "data": _base64(message.value),
                },
            }
            for number, message in _numbered(records, start)
        ]
    }


def sqs_event(records: Iterable[Any], *, queue: str = "queue", start: int = 0) -> dict[str, Any]:
    """A queue whose name ends in `.fifo` gives a FIFO event."""
    entries = []
    for number, message in _numbered(records, start):
        body = _bytes(message.value)
        attributes = {"ApproximateReceiveCount": "1", "SentTimestamp": str(int(message.timestamp * 1000))}
        if queue.endswith(".fifo"):
            attributes |= {"MessageGroupId": message.key or "group", "SequenceNumber": str(10**19 + number)}
        entries.append(
            {
                "eventSource": "aws:sqs",
                "eventSourceARN": f"arn:aws:sqs:{_REGION}:{_ACCOUNT}:{queue}",
                "awsRegion": _REGION,
                "messageId": str(uuid.UUID(int=number, version=4)),
                "receiptHandle": f"receipt-{number}",
                "body": body.decode(),
                "md5OfBody": hashlib.md5(body, usedforsecurity=False).hexdigest(),
                "attributes": attributes,
                "messageAttributes": {name: _attribute(value) for name, value in message.headers.items()},
            }
        )
    return {"Records": entries}


def kafka_event(records: Iterable[Any], *, topic: str = "topic", partition: int = 0, start: int = 0) -> dict[str, Any]:
    """None is a tombstone."""
    messages = [
        {
            "topic": topic,
            "partition": partition,
            "offset": offset,
            "timestamp": int(message.timestamp * 1000),
            "timestampType": "CREATE_TIME",
            "key": None if message.key is None else _base64(message.key),
            "value": None if message.value is None else _base64(message.value),
            "headers": [{name: list(memoryview(_bytes(value)).cast("b"))} for name, value in message.headers.items()],
        }
        for offset, message in _numbered(records, start)
    ]
    return {
        "eventSource": "aws:kafka",
        "eventSourceArn": f"arn:aws:kafka:{_REGION}:{_ACCOUNT}:cluster/cluster/{uuid.UUID(int=0)}-1",
        "records": {f"{topic}-{partition}": messages},
    }


def _numbered(records: Iterable[Any], start: int) -> Iterator[tuple[int, Message]]:
    return enumerate((record if isinstance(record, Message) else Message(record) for record in records), start)


def _attribute(value: str | bytes) -> dict[str, str]:
    if isinstance(value, bytes):
        return {"dataType": "Binary", "binaryValue": _base64(value)}
    return {"dataType": "String", "stringValue": value}


def _bytes(value: Any) -> bytes:
    return result_bytes(value)[0]


def _base64(value: Any) -> str:
    return base64.b64encode(_bytes(value)).decode()
