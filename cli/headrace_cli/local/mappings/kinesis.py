"""The Kinesis mapping: a reader for each shard, with a parallelization factor of 1."""

import base64
from collections.abc import Hashable
from datetime import datetime
from typing import Any

from headrace_cli.local.aws import ACCOUNT, REGION
from headrace_cli.local.mappings.base import EventRecord, Reader


def shard_readers(
    kinesis: Any,
    stream: str,
    *,
    arn: str | None = None,
    position: str = "TRIM_HORIZON",
    timestamp: datetime | None = None,
) -> list[Reader]:
    """`arn` is what the events call the stream."""
    arn = arn or f"arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/{stream}"
    start = {"ShardIteratorType": position, **({"Timestamp": timestamp} if timestamp else {})}
    shards = kinesis.list_shards(StreamName=stream)["Shards"]
    return [ShardReader(kinesis, stream, arn, shard["ShardId"], start) for shard in shards]


class ShardReader(Reader):
    idle_seconds = 1.0
    """Lambda polls a quiet shard once a second."""

    def __init__(self, kinesis: Any, stream: str, arn: str, shard: str, start: dict[str, Any]) -> None:
        self._kinesis = kinesis
        self._stream = stream
        self._arn = arn
        self._shard = shard
        self._resume_at = start
        self._iterator = self._new_iterator()

    def fetch(self, limit: int) -> list[EventRecord]:
        try:
            page = self._kinesis.get_records(ShardIterator=self._iterator, Limit=limit)
        except self._kinesis.exceptions.ExpiredIteratorException:
            page = self._kinesis.get_records(ShardIterator=self._new_iterator(), Limit=limit)
        self._iterator = page["NextShardIterator"]
        if page["Records"]:
            last = page["Records"][-1]["SequenceNumber"]
            self._resume_at = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "StartingSequenceNumber": last}
        return [self._event_record(record) for record in page["Records"]]

    def identifier(self, record: EventRecord) -> Hashable:
        return str(record["kinesis"]["sequenceNumber"])

    def settle(self, batch: list[EventRecord], failed: set[Hashable]) -> list[EventRecord]:
        """Everything from the lowest failure on is retried."""
        return next((batch[index:] for index, record in enumerate(batch) if self.identifier(record) in failed), [])

    def _new_iterator(self) -> str:
        answer = self._kinesis.get_shard_iterator(StreamName=self._stream, ShardId=self._shard, **self._resume_at)
        return str(answer["ShardIterator"])

    def _event_record(self, record: dict[str, Any]) -> EventRecord:
        return {
            "kinesis": {
                "kinesisSchemaVersion": "1.0",
                "partitionKey": record["PartitionKey"],
                "sequenceNumber": record["SequenceNumber"],
                "data": base64.b64encode(record["Data"]).decode(),
                "approximateArrivalTimestamp": round(record["ApproximateArrivalTimestamp"].timestamp(), 3),
            },
            "eventSource": "aws:kinesis",
            "eventVersion": "1.0",
            "eventID": f"{self._shard}:{record['SequenceNumber']}",
            "eventName": "aws:kinesis:record",
            "invokeIdentityArn": f"arn:aws:iam::{ACCOUNT}:role/headrace",
            "awsRegion": self._arn.split(":")[3],
            "eventSourceARN": self._arn,
        }
