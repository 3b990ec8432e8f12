"""What Lambda does with a record that fits into no event: it goes on without it."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any

from headrace.state.failure_objects import FAILURE_PREFIX, TOO_LARGE
from headrace_cli.local.function import Function
from headrace_cli.local.mappings.base import EventRecord


class TooLarge:
    """The bucket is the failure destination of a Kinesis mapping. A Kafka mapping has none."""

    def __init__(self, function: Function, s3: Any, bucket: str) -> None:
        self._function = function
        self._s3 = s3
        self._bucket = bucket

    def __call__(self, mapping_id: str, record: EventRecord) -> None:
        if "kinesis" in record:
            self._write_failure_object(mapping_id, record)
            fate = "only its sequence number is in a failure object"
        else:
            fate = f"offset {record['offset']} of {record['topic']}-{record['partition']} is lost"
        self._function.log.add_problem(f"A record is too large for Lambda's 6 MB event, so as on AWS, {fate}")

    def _write_failure_object(self, mapping_id: str, record: EventRecord) -> None:
        now, shard = datetime.now(UTC), record["eventID"].partition(":")[0]
        number = record["kinesis"]["sequenceNumber"]
        stored = {
            "requestContext": {"functionArn": self._function.arn, "condition": TOO_LARGE},
            "version": "1.0",
            "timestamp": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "KinesisBatchInfo": {
                "shardId": shard,
                "startSequenceNumber": number,
                "endSequenceNumber": number,
                "batchSize": 1,
                "streamArn": record["eventSourceARN"],
            },
        }
        key = f"{FAILURE_PREFIX}{mapping_id}/{shard}/{now:%Y/%m/%d/%Y-%m-%dT%H.%M.%S}-{uuid.uuid4()}"
        self._s3.put_object(Bucket=self._bucket, Key=key, Body=json.dumps(stored).encode())
