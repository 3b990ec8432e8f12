"""What a user's function is given: the methods of `confluent_kafka.Message`, without the library."""

from dataclasses import dataclass
from typing import Any

from headrace.model.record import Record

TIMESTAMP_NOT_AVAILABLE = 0
TIMESTAMP_CREATE_TIME = 1
TIMESTAMP_LOG_APPEND_TIME = 2

_TIMESTAMP_TYPES = {"CREATE_TIME": TIMESTAMP_CREATE_TIME, "LOG_APPEND_TIME": TIMESTAMP_LOG_APPEND_TIME}


@dataclass(slots=True, repr=False)
class Message:
    _topic: str | None
    _partition: int | None
    _offset: int | None
    _timestamp: tuple[int, int]
    _key: Any
    _value: Any
    _headers: Any
    _error: Any = None

    def topic(self) -> str | None:
        return self._topic

    def partition(self) -> int | None:
        return self._partition

    def offset(self) -> int | None:
        return self._offset

    def timestamp(self) -> tuple[int, int]:
        """The kind of timestamp, and milliseconds since the epoch."""
        return self._timestamp

    def key(self) -> Any:
        return self._key

    def value(self) -> Any:
        return self._value

    deserialized_key = key
    deserialized_value = value

    def headers(self) -> Any:
        """Pairs of name and bytes, in order and with repeats. None if there are none."""
        return self._headers

    def error(self) -> Any:
        return self._error

    def latency(self) -> None:
        """Only a producer's messages have one."""

    def leader_epoch(self) -> None:
        """Lambda does not pass it on."""

    def delivery_count(self) -> None:
        """Only a share consumer's messages have one."""

    def set_topic(self, topic: str) -> None:
        self._topic = topic

    def set_key(self, key: Any) -> None:
        self._key = key

    def set_value(self, value: Any) -> None:
        self._value = value

    def set_headers(self, headers: Any) -> None:
        self._headers = headers

    def set_error(self, error: Any) -> None:
        self._error = error

    def __len__(self) -> int:
        return 0 if self._value is None else len(self._value)


def message_of(record: Record) -> Message:
    source = record.source
    raw = source.raw
    content = record.key, record.data, list(record.headers) or None
    if "topic" in raw:
        kind = _TIMESTAMP_TYPES.get(raw.get("timestampType", ""), TIMESTAMP_NOT_AVAILABLE)
        timestamp = kind, int(raw.get("timestamp") or 0)
        return Message(raw["topic"], int(raw["partition"]), int(raw["offset"]), timestamp, *content)
    # A stream or a queue stands in for the topic, and AWS's time of arrival for the broker's.
    resource = raw.get("eventSourceARN", "").split(":", 5)[-1]
    name = resource.removeprefix("stream/").partition("/")[0]
    timestamp = TIMESTAMP_LOG_APPEND_TIME, round(source.timestamp * 1000)
    return Message(name or None, None, source.sequence, timestamp, *content)
