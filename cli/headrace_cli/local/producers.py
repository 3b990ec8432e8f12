"""Puts records into a local source, as its producers would."""

import hashlib
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from confluent_kafka import KafkaException, Producer

from headrace_cli.local.broker import CLIENT_LOG
from headrace_cli.local.errors import StandInError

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


def put_on_stream(kinesis: Any, stream: str, records: Sequence[Outgoing]) -> None:
    for chunk in _chunks(records, 500):
        entries = [{"Data": record.data, "PartitionKey": record.key or DEFAULT_KEY} for record in chunk]
        if _call(kinesis.put_records, StreamName=stream, Records=entries).get("FailedRecordCount"):
            raise StandInError(f"The stream {stream} refused a record.")


def put_on_queue(sqs: Any, url: str, records: Sequence[Outgoing]) -> None:
    try:
        calls = [
            [_queue_entry(index, record, url.endswith(".fifo")) for index, record in enumerate(chunk)]
            for chunk in _chunks(records, 10)
        ]
    except UnicodeDecodeError:
        raise StandInError("SQS takes only UTF-8 text, and a record is binary.") from None
    for entries in calls:
        if failed := _call(sqs.send_message_batch, QueueUrl=url, Entries=entries).get("Failed"):
            raise StandInError(f"The queue refused a message: {failed[0].get('Message', failed[0]['Code'])}")


def put_on_topic(broker_address: str, topic: str, records: Sequence[Outgoing]) -> None:
    producer = Producer({"bootstrap.servers": broker_address, "enable.idempotence": True, "logger": CLIENT_LOG})
    errors: list[object] = []
    try:
        for chunk in _chunks(records, 10_000):
            for record in chunk:
                producer.produce(
                    topic,
                    record.data,
                    record.key,
                    headers=list(record.headers.items()),
                    on_delivery=lambda error, _: errors.extend([error] if error else []),
                )
            if producer.flush(30) or errors:
                raise StandInError(f"The topic {topic} did not take a record: {errors[0] if errors else 'no answer'}")
    except KafkaException as error:
        raise StandInError(f"The topic {topic} refused a record: {error.args[0].str()}") from None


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


def _queue_entry(index: int, record: Outgoing, fifo: bool) -> dict[str, Any]:
    attributes = {name: {"DataType": "String", "StringValue": value} for name, value in record.headers.items()}
    entry = {"Id": str(index), "MessageBody": record.data.decode(), "MessageAttributes": attributes}
    if fifo:
        return entry | {"MessageGroupId": record.key or DEFAULT_KEY, "MessageDeduplicationId": uuid.uuid4().hex}
    return entry | ({"MessageGroupId": record.key} if record.key else {})


def _call(operation: Any, **parameters: object) -> Any:
    try:
        return operation(**parameters)
    except (BotoCoreError, ClientError) as error:
        raise StandInError(str(error)) from None


def _chunks(records: Sequence[Outgoing], most: int) -> Iterator[list[Outgoing]]:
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
