"""Powertools' batch processor with its idempotency utility, put together as its documentation shows."""

import os
from typing import Any

import boto3
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.idempotency import DynamoDBPersistenceLayer, IdempotencyConfig, idempotent_function

QUEUE_URL = os.environ.get("QUEUE_URL")
FROM_SQS = os.environ["SOURCE"] == "SQS"

sink = boto3.client("sqs" if QUEUE_URL else "mwaa")
processor = BatchProcessor(EventType.SQS if FROM_SQS else EventType.KinesisDataStreams)
config = IdempotencyConfig(event_key_jmespath="messageId" if FROM_SQS else "eventID")
store = DynamoDBPersistenceLayer(os.environ["HEADRACE_TABLE"], key_attr="pk")


def forward(record: Any) -> None:
    if QUEUE_URL:
        ids = {"MessageGroupId": record.kinesis.partition_key, "MessageDeduplicationId": record.event_id}
        sink.send_message(QueueUrl=QUEUE_URL, MessageBody=record.kinesis.data_as_text(), **ids)
        return
    item = {"Body": record.body} if FROM_SQS else {"Data": record.kinesis.data}
    body = {"asset_id": 1, "extra": {"payload": {"status": "success", "message_batch": [item]}}}
    sink.invoke_rest_api(Name=os.environ["MWAA_ENVIRONMENT"], Method="POST", Path="/assets/events", Body=body)


forward_once = idempotent_function(forward, data_keyword_argument="record", config=config, persistence_store=store)


def handle(event: dict[str, Any], context: Any) -> object:
    config.register_lambda_context(context)
    return process_partial_response(event, forward_once, processor, context)
