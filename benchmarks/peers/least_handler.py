"""Logger, Metrics and the clients that a route to MWAA uses, and no work."""

from typing import Any

import boto3
from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit

logger = Logger(service="bench")
metrics = Metrics(namespace="bench")
clients = [boto3.client("dynamodb"), boto3.client("mwaa")]


def handle(event: dict[str, Any], context: object) -> dict[str, Any]:
    metrics.add_metric("Received", MetricUnit.Count, len(event["Records"]))
    metrics.flush_metrics()
    logger.info("Finished")
    return {"batchItemFailures": []}
