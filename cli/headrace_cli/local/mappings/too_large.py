"""What Lambda does with a record that fits into no event: it goes on without it."""

import json
import uuid
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from headrace.state.failure_objects import TOO_LARGE
from headrace.state.keys import FAILURE_PREFIX
from headrace_cli.local.function import Function
from headrace_cli.local.reader import EventRecord
from headrace_cli.sources.base import CliSource

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client


class TooLarge:
    """The bucket is the failure destination, for a source whose mapping has one."""

    def __init__(self, source: CliSource[Any], function: Function, s3: "S3Client", bucket: str) -> None:
        self._source = source
        self._function = function
        self._s3 = s3
        self._bucket = bucket

    def __call__(self, mapping_id: str, record: EventRecord) -> None:
        fate = self._source.pass_over(record, partial(self._write_failure_object, mapping_id))
        self._function.log.add_problem(f"A record is too large for Lambda's 6 MB event, so as on AWS, {fate}")

    def _write_failure_object(self, mapping_id: str, shard: str, batch: dict[str, Any]) -> None:
        now = datetime.now(UTC)
        stored = {
            "requestContext": {"functionArn": self._function.arn, "condition": TOO_LARGE},
            "version": "1.0",
            "timestamp": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            **batch,
        }
        key = f"{FAILURE_PREFIX}{mapping_id}/{shard}/{now:%Y/%m/%d/%Y-%m-%dT%H.%M.%S}-{uuid.uuid4()}"
        self._s3.put_object(Bucket=self._bucket, Key=key, Body=json.dumps(stored).encode())
