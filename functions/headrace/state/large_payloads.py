"""Records that are too large for their sink go to the bucket, and a pointer goes in their place."""

import json

from headrace.model import counters
from headrace.model.identity import Scope
from headrace.model.record import Record
from headrace.model.services import Services
from headrace.state import keys
from headrace.state.bucket import Bucket

_POINTER_CLASS = "software.amazon.payloadoffloading.PayloadS3Pointer"


class LargePayloads:
    def __init__(self, services: Services, scope: Scope) -> None:
        self._bucket = Bucket(services)
        self._count = services.count
        self._scope = scope

    def pointer(self, record: Record) -> str:
        """In the form that AWS's extended SQS clients read."""
        return json.dumps([_POINTER_CLASS, {"s3BucketName": self._bucket.name, "s3Key": self._key(record)}])

    def store(self, record: Record, body: bytes) -> str:
        """Returns the object's URI."""
        self._bucket.put(self._key(record), body)
        self._count(counters.OVERSIZED, 1)
        return f"s3://{self._bucket.name}/{self._key(record)}"

    def _key(self, record: Record) -> str:
        record_id = self._scope.record_id(record.source.lane, record.position)
        return f"{keys.large_record_prefix(self._scope.route)}{self._scope.sink}/{record_id}"
