"""What each source's `samples.sample_event` builds Lambda's events from."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from headrace.model.values import result_bytes

REGION = "us-east-1"
ACCOUNT = "123456789012"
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


def numbered(records: Iterable[Any], start: int) -> Iterator[tuple[int, Message]]:
    return enumerate((record if isinstance(record, Message) else Message(record) for record in records), start)


def as_bytes(value: Any) -> bytes:
    return result_bytes(value)[0]


def as_base64(value: Any) -> str:
    return base64.b64encode(as_bytes(value)).decode()
