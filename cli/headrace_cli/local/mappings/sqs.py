"""The SQS mapping: as many readers as its maximum concurrency."""

import base64
from collections.abc import Hashable
from typing import Any

from headrace_cli.local.aws import REGION
from headrace_cli.local.mappings.base import EventRecord, Reader

_PER_CALL = 10


def queue_readers(sqs: Any, url: str, concurrency: int) -> list[Reader]:
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    return [QueueReader(sqs, url, arn) for _ in range(concurrency)]


class QueueReader(Reader):
    def __init__(self, sqs: Any, url: str, arn: str) -> None:
        self._sqs = sqs
        self._url = url
        self._arn = arn

    def fetch(self, limit: int) -> list[EventRecord]:
        answer = self._sqs.receive_message(
            QueueUrl=self._url,
            MaxNumberOfMessages=min(limit, _PER_CALL),
            WaitTimeSeconds=1,
            MessageSystemAttributeNames=["All"],
            MessageAttributeNames=["All"],
        )
        return [self._event_record(message) for message in answer.get("Messages", [])]

    def identifier(self, record: EventRecord) -> Hashable:
        return str(record["messageId"])

    def settle(self, batch: list[EventRecord], failed: set[Hashable]) -> list[EventRecord]:
        """A failed message comes back by itself, when its visibility timeout ends."""
        handles = [record["receiptHandle"] for record in batch if record["messageId"] not in failed]
        entries = [{"Id": str(index), "ReceiptHandle": handle} for index, handle in enumerate(handles)]
        for start in range(0, len(entries), _PER_CALL):
            self._sqs.delete_message_batch(QueueUrl=self._url, Entries=entries[start : start + _PER_CALL])
        return []

    def _event_record(self, message: dict[str, Any]) -> EventRecord:
        attributes = message.get("MessageAttributes", {})
        return {
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
            "attributes": message["Attributes"],
            "messageAttributes": {name: _event_attribute(value) for name, value in attributes.items()},
            "md5OfBody": message["MD5OfBody"],
            "eventSource": "aws:sqs",
            "eventSourceARN": self._arn,
            "awsRegion": REGION,
        }


def _event_attribute(attribute: dict[str, Any]) -> dict[str, Any]:
    if "BinaryValue" in attribute:
        value = {"binaryValue": base64.b64encode(attribute["BinaryValue"]).decode()}
    else:
        value = {"stringValue": attribute["StringValue"]}
    return {**value, "stringListValues": [], "binaryListValues": [], "dataType": attribute["DataType"]}
