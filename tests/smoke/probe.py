"""Takes the place of a deployed route's code, under its role and behind its mappings.

It reports each record that Lambda brings to the route's queue, and fails as the record asks.
"""

import base64
import json
import tempfile
import time
import uuid
from pathlib import Path

import boto3


def handle(event, context):
    listed, must_raise = [], False
    for partition, records in event.get("records", {}).items():
        for record in records:
            order = json.loads(base64.b64decode(record["value"]))
            _report(order)
            if "fail" in order and _attempt(partition, record["offset"]) <= order["times"]:
                must_raise |= order["fail"] == "raise"
                listed.append({"itemIdentifier": {"partition": partition, "offset": record["offset"]}})
    if must_raise:
        raise RuntimeError("as the record asked")
    return {"batchItemFailures": listed}


def _report(order):
    sqs = boto3.client("sqs")
    sqs.send_message(
        QueueUrl=sqs.get_queue_url(QueueName=order["queue"])["QueueUrl"],
        MessageBody=json.dumps({"name": order["name"], "at": time.time()}),
        MessageGroupId="probe",
        MessageDeduplicationId=uuid.uuid4().hex,
    )


def _attempt(partition, offset):
    """A cold start forgets the count, which only adds failures."""
    with Path(tempfile.gettempdir(), f"{partition}-{offset}").open("ab") as tally:
        tally.write(b".")
        return tally.tell()
