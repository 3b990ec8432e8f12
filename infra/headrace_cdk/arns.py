"""Reading the ARNs and URLs in a route file."""

import re
from typing import NamedTuple

from headrace.route.model import AwsSqsSink, KafkaSource, KinesisSource, SourceConfig, SqsSource, region_of_queue


class Place(NamedTuple):
    """Where a resource is. None means where the stack is."""

    account: str | None = None
    region: str | None = None


def place_of_arn(arn: str) -> Place:
    region, account = arn.split(":")[3:5]
    return Place(account, region)


def place_of_queue(queue: SqsSource | AwsSqsSink) -> Place:
    if isinstance(queue, SqsSource):
        url, region = queue.sqs_queue, queue.region_name
    else:
        url, region = queue.queue_url, queue.region
    return Place(url.split("/")[-2] if url else None, region_of_queue(url) or region)


def place_of_source(source: SourceConfig) -> Place:
    match source:
        case SqsSource():
            return place_of_queue(source)
        case KinesisSource(stream_arn=str(arn)) | KafkaSource(cluster_arn=str(arn)):
            return place_of_arn(arn)
        case KinesisSource():
            return Place(region=source.region_name)
    return Place()


def ends_like_secret_arn(secret: str) -> bool:
    """Secrets Manager adds a hyphen and six characters to a secret's name to make its ARN."""
    return re.search(r"-[A-Za-z0-9]{6}\Z", secret) is not None
