"""One awaited SendMessage for each record, as Oura's sink does it. It keeps no checkpoint."""

import base64
import os
from typing import Any

import boto3
from botocore.config import Config

sqs = boto3.client("sqs", config=Config(parameter_validation=False))


def handle(event: dict[str, Any], context: object) -> dict[str, Any]:
    for record in event["Records"]:
        sqs.send_message(
            QueueUrl=os.environ["QUEUE_URL"],
            MessageBody=base64.b64decode(record["kinesis"]["data"]).decode(),
            MessageGroupId=record["kinesis"]["partitionKey"],
            MessageDeduplicationId=record["kinesis"]["sequenceNumber"],
        )
    return {"batchItemFailures": []}
