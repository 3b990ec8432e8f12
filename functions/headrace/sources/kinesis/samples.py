"""Events for `headrace try` and for tests of routes."""

from collections.abc import Iterable
from typing import Any

from headrace.sources.kinesis.config import KinesisSource
from headrace.sources.samples import ACCOUNT, REGION, as_base64, numbered

_FIRST_SEQUENCE_NUMBER = 49 * 10**54


def sample_event(config: KinesisSource, records: Iterable[Any], start: int) -> dict[str, Any]:
    return kinesis_event(records, stream=config.stream, start=start)


def kinesis_event(records: Iterable[Any], *, stream: str = "stream", shard: int = 0, start: int = 0) -> dict[str, Any]:
    return {
        "Records": [
            {
                "eventSource": "aws:kinesis",
                "eventSourceARN": f"arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/{stream}",
                "eventID": f"shardId-{shard:012}:{_FIRST_SEQUENCE_NUMBER + number}",
                "awsRegion": REGION,
                "kinesis": {
                    "partitionKey": message.key or "key",
                    "sequenceNumber": str(_FIRST_SEQUENCE_NUMBER + number),
                    "approximateArrivalTimestamp": message.timestamp,
                    "data": as_base64(message.value),
                },
            }
            for number, message in numbered(records, start)
        ]
    }
