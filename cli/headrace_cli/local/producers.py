"""Records on their way into a local source, as its producers would send them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

_CALL_BYTES = 900_000
_KPL_MAGIC = b"\xf3\x89\x9a\xc2"
DEFAULT_KEY = "default"
"""Kinesis and FIFO queues need a key. With one for all, records keep their order."""


@dataclass(frozen=True)
class Outgoing:
    data: bytes
    key: str | None = None
    """The partition key, Kafka key or message group."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Kafka headers or SQS attributes."""


def kpl_aggregate(key: str, payloads: Sequence[bytes]) -> Outgoing:
    """One Kinesis record that holds several, in the format of the Kinesis Producer Library."""
    first_key = b"\x08\x00"
    message = _field(1, key.encode()) + b"".join(_field(3, first_key + _field(3, data)) for data in payloads)
    return Outgoing(_KPL_MAGIC + message + hashlib.md5(message, usedforsecurity=False).digest(), key)


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head, length = bytearray([number << 3 | 2]), len(content)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content


def chunks(records: Sequence[Outgoing], most: int) -> Iterator[list[Outgoing]]:
    """As many at a time as one call takes."""
    chunk: list[Outgoing] = []
    size = 0
    for record in records:
        if chunk and (len(chunk) == most or size + len(record.data) > _CALL_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(record)
        size += len(record.data)
    if chunk:
        yield chunk
