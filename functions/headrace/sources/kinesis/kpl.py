"""The Kinesis Producer Library's aggregates. Two small messages do not justify protobuf in every bundle."""

import hashlib
from collections.abc import Iterator

from headrace.decoders.varint import read_varint
from headrace.model.errors import BadRecord
from headrace.model.limits import MAX_RECORDS_PER_RECORD

MAGIC = b"\xf3\x89\x9a\xc2"
_DIGEST_BYTES = 16
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5


def unpack(data: bytes) -> list[tuple[bytes, bytes]] | None:
    """The partition key and the data of each record inside, or None for an ordinary record."""
    if not data.startswith(MAGIC) or len(data) < len(MAGIC) + _DIGEST_BYTES:
        return None
    message = data[len(MAGIC) : -_DIGEST_BYTES]
    if hashlib.md5(message, usedforsecurity=False).digest() != data[-_DIGEST_BYTES:]:
        return None
    try:
        return _records(message)
    except ValueError:
        raise BadRecord("the KPL aggregate has a valid checksum but is malformed; check the producer") from None


def _records(message: bytes) -> list[tuple[bytes, bytes]]:
    keys, records = [], []
    for number, value in _fields(message):
        if number == 1 and isinstance(value, bytes):
            keys.append(value)
        elif number == 3 and isinstance(value, bytes):
            records.append(value)
            if len(records) > MAX_RECORDS_PER_RECORD:
                raise BadRecord(f"the KPL aggregate holds more than {MAX_RECORDS_PER_RECORD} records; aggregate fewer")
    return [_record(dict(_fields(record)), keys) for record in records]


def _record(fields: dict[int, int | bytes], keys: list[bytes]) -> tuple[bytes, bytes]:
    key_index, data = fields.get(1), fields.get(3)
    if not isinstance(key_index, int) or key_index >= len(keys) or not isinstance(data, bytes):
        raise ValueError
    return keys[key_index], data


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(message):
        tag, at = read_varint(message, at)
        wire_type = tag & 7
        if wire_type == _VARINT:
            value, at = read_varint(message, at)
            yield tag >> 3, value
            continue
        if wire_type == _BYTES:
            length, at = read_varint(message, at)
        elif wire_type in (_FIXED64, _FIXED32):
            length = 8 if wire_type == _FIXED64 else 4
        else:
            raise ValueError
        if at + length > len(message):
            raise ValueError
        if wire_type == _BYTES:
            yield tag >> 3, message[at : at + length]
        at += length
