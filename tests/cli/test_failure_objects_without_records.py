"""Lambda stores no payload for a Kinesis record that is too large for an event."""

import json

import pytest

from tests.cli.support import FIFO, KINESIS, headrace, headrace_json

SHARD = "shardId-000000000003"


@pytest.mark.parametrize("payload", [{}, {"payload": None}], ids=["absent", "null"])
def test_a_failure_object_without_its_records_is_counted_listed_and_explained(aws, payload):
    aws.deploy(KINESIS, FIFO)
    aws.serve_invocations()
    arn = f"arn:aws:lambda:us-east-1:000000000000:function:{aws.function_name()}"
    stored = {
        "requestContext": {"functionArn": arn, "condition": "MaximumPayloadSizeExceeded"},
        "timestamp": "2026-01-02T03:04:05.678Z",
        "KinesisBatchInfo": {"shardId": SHARD, "startSequenceNumber": "495", "endSequenceNumber": "495"},
    }
    aws.put(key := f"aws/lambda/mapping/{SHARD}/one", json.dumps(stored | payload))

    assert headrace_json("status", code=1)["routes"][0]["failure_objects"] == 1
    (listed,) = headrace_json("replay", "orders", "--dry-run", "--lane", SHARD)["would_replay"]
    assert (listed["key"], listed["position"], listed["stored_at"]) == (key, "495", stored["timestamp"])
    assert "too large for Lambda's 6 MB event" in listed["reason"]
    assert f"495 of {SHARD}" in listed["reason"]
    assert listed["id"][:12] in headrace("dead-letters", "list", "orders").stdout
    assert "too large" in headrace("dead-letters", "show", "orders", listed["id"], code=1).stderr
    assert headrace_json("replay", "orders", code=1)["kept"] == [{"key": key, "reason": listed["reason"]}]
    assert headrace_json("dead-letters", "delete", "orders", listed["id"], "--yes")["deleted"] == [key]
