"""The batches that Lambda gave up on and wrote to the bucket, which all routes of a deployment share."""

import json
from collections.abc import Iterator
from typing import Any

from headrace.state.bucket import Bucket
from headrace.state.dead_letters import UnreadableObject

FAILURE_PREFIX = "aws/lambda/"


def read_failure_object(body: bytes) -> tuple[str, dict[str, Any]]:
    """The name of the function that failed, and its event."""
    try:
        stored = json.loads(body)
        return stored["requestContext"]["functionArn"].split(":")[6], json.loads(stored["payload"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableObject("this object is not one of Lambda's failure objects with a payload") from None


class FailureObjects:
    def __init__(self, bucket: Bucket, prefix: str = FAILURE_PREFIX) -> None:
        self._bucket = bucket
        self._prefix = prefix
        self._functions: dict[str, str] = {}

    def keys(self, function_name: str) -> Iterator[str]:
        """Each mapping has a folder, and one object tells whose it is."""
        for folder in self._bucket.folders(self._prefix):
            if folder not in self._functions and (owner := self._owner(folder)):
                self._functions[folder] = owner
            if self._functions.get(folder) == function_name:
                yield from self._bucket.keys(folder)

    def _owner(self, folder: str) -> str | None:
        for key in self._bucket.keys(folder):
            try:
                return read_failure_object(self._bucket.get(key) or b"")[0]
            except UnreadableObject:
                continue
        return None
