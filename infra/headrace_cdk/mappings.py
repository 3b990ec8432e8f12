"""The settings of a route's event source mappings.

CloudFormation and Lambda's API spell them alike, so they can be compared with a live mapping key by key. What is
left out matters as much: `FilterCriteria` deletes messages, enhanced fan-out drops records of KPL aggregates, and a
`DestinationConfig` on Kafka caps the retries at ten.
"""

from typing import Any

from headrace.route import Route, defaults
from headrace.route.model import KafkaSource, KinesisSource, SqsSource

_PARTIAL_RESPONSES = {"FunctionResponseTypes": ["ReportBatchItemFailures"]}
_RETRY_FOR_EVER = {"MaximumRetryAttempts": -1, "MaximumRecordAgeInSeconds": -1}


def mapping_settings(route: Route) -> list[dict[str, Any]]:
    """One entry a mapping: one for each topic on Kafka, else just one."""
    source = route.source
    batching: dict[str, Any] = {"BatchSize": defaults.batch_size(route)}
    if (window := defaults.batch_window_seconds(route)) is not None:
        batching["MaximumBatchingWindowInSeconds"] = window
    if isinstance(source, KinesisSource):
        return [batching | _kinesis(source)]
    if isinstance(source, SqsSource):
        return [batching | _sqs(source)]
    return [batching | _kafka(source, route.name, topic) for topic in source.topics]


def _kinesis(source: KinesisSource) -> dict[str, Any]:
    return {
        **_PARTIAL_RESPONSES,
        **_RETRY_FOR_EVER,
        "StartingPosition": source.shard_iterator_type,
        # A checkpoint is a high-water mark, which holds only while a shard is read in order.
        "ParallelizationFactor": 1,
        # A batch that exhausts the function's memory gets through in halves.
        "BisectBatchOnFunctionError": True,
    }


def _sqs(source: SqsSource) -> dict[str, Any]:
    # Reserved concurrency would throttle the poller instead, and each throttle uses up one of a message's receives.
    return {**_PARTIAL_RESPONSES, "ScalingConfig": {"MaximumConcurrency": defaults.max_concurrency(source)}}


def _kafka(source: KafkaSource, route_name: str, topic: str) -> dict[str, Any]:
    kind = "AmazonManagedKafkaEventSourceConfig" if source.cluster_arn else "SelfManagedKafkaEventSourceConfig"
    settings: dict[str, Any] = {
        "Topics": [topic],
        "StartingPosition": source.starting_position,
        kind: {"ConsumerGroupId": source.consumer_group(route_name, topic)},
    }
    if source.provisioned_pollers:  # Lambda refuses these settings without them
        pollers = {"MinimumPollers": 1, "MaximumPollers": source.provisioned_pollers}
        settings |= {**_PARTIAL_RESPONSES, **_RETRY_FOR_EVER, "ProvisionedPollerConfig": pollers}
        settings["MetricsConfig"] = {"Metrics": ["EventCount"]}  # the only way to hear of a dropped record
    return settings
