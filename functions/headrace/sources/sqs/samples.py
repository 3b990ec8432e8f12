"""Events for `headrace try` and for tests of routes."""

import hashlib
import uuid
from collections.abc import Iterable
from typing import Any

from headrace.sources.samples import ACCOUNT, REGION, as_base64, as_bytes, numbered
from headrace.sources.sqs.config import SqsSource


def sample_event(config: SqsSource, records: Iterable[Any], start: int) -> dict[str, Any]:
    return sqs_event(records, queue=config.queue, start=start)


def sqs_event(records: Iterable[Any], *, queue: str = "queue", start: int = 0) -> dict[str, Any]:
    """A queue whose name ends in `.fifo` gives a FIFO event."""
    entries = []
    for number, message in numbered(records, start):
        body = as_bytes(message.value)
        attributes = {"ApproximateReceiveCount": "1", "SentTimestamp": str(int(message.timestamp * 1000))}
        if queue.endswith(".fifo"):
            attributes |= {"MessageGroupId": message.key or "group", "SequenceNumber": str(10**19 + number)}
        entries.append(
            {
                "eventSource": "aws:sqs",
                "eventSourceARN": f"arn:aws:sqs:{REGION}:{ACCOUNT}:{queue}",
                "awsRegion": REGION,
                "messageId": str(uuid.UUID(int=number, version=4)),
                "receiptHandle": f"receipt-{number}",
                "body": body.decode(),
                "md5OfBody": hashlib.md5(body, usedforsecurity=False).hexdigest(),
                "attributes": attributes,
                "messageAttributes": {name: _attribute(value) for name, value in message.headers.items()},
            }
        )
    return {"Records": entries}


def _attribute(value: str | bytes) -> dict[str, str]:
    if isinstance(value, bytes):
        return {"dataType": "Binary", "binaryValue": as_base64(value)}
    return {"dataType": "String", "stringValue": value}
