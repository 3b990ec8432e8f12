"""A local mapping with a scripted function."""

import base64

from headrace_cli.local.mappings.base import Batching, Mapping
from headrace_cli.local.producers import Outgoing
from headrace_cli.local.sandbox import InvocationFailed
from tests.waiting import eventually

ABC = [Outgoing(letter, "key") for letter in (b"a", b"b", b"c")]


def drain(readers, count, first_answer=lambda event: None, size=100, window=0):
    """The events of a function that answers its first as told, and accepts the others."""
    events = []

    def invoke(event):
        events.append(event)
        return first_answer(event) if len(events) == 1 else None

    with Mapping(readers, invoke, Batching(size, window)) as mapping:
        eventually(lambda: mapping.check() or mapping.acknowledged == count)
    return events


def failing(*identifiers):
    return {"batchItemFailures": [{"itemIdentifier": identifier} for identifier in identifiers]}


def crash(event):
    raise InvocationFailed("Error", "no")


def letters(event):
    if "records" in event:
        encoded = [record["value"] for records in event["records"].values() for record in records]
    else:
        encoded = [record["kinesis"]["data"] for record in event["Records"]]
    return b"".join(map(base64.b64decode, encoded)).decode()
