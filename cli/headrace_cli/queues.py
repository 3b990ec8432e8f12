"""What the SQS source, the SQS sink and the emulator share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from headrace.config.queues import NamesQueue

if TYPE_CHECKING:
    from types_boto3_sqs import SQSClient
    from types_boto3_sqs.literals import QueueAttributeNameType

PER_CALL = 10


def queue_attributes(sqs: "SQSClient", name: str, url: str | None = None) -> "dict[QueueAttributeNameType, str]":
    url = url or sqs.get_queue_url(QueueName=name)["QueueUrl"]
    return sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]


def keys_for_queue(config: NamesQueue, url: str, region: str | None) -> dict[str, Any]:
    """The overrides that put another queue in the place of the route's."""
    return {config.url_key: url, "queue_name": None, "create": None, config.region_key: region}


def delete_messages(sqs: "SQSClient", url: str, handles: Sequence[str]) -> None:
    for start in range(0, len(handles), PER_CALL):
        chunk = enumerate(handles[start : start + PER_CALL])
        sqs.delete_message_batch(QueueUrl=url, Entries=[{"Id": str(at), "ReceiptHandle": one} for at, one in chunk])
