"""The alarms of a route. Each has a section of the same name in docs/runbook.md."""

from collections.abc import Iterator
from dataclasses import dataclass

from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_sns as sns
from constructs import Construct

from headrace.model import counters
from headrace.route import defaults
from headrace.route.model import AirflowAssetSink, AwsS3Sink, KinesisSource, SqsSource
from headrace_cdk import names
from headrace_cdk.constructs.metrics import RouteMetrics

_LAG_IN_BATCHES = 10


@dataclass(frozen=True)
class Watch:
    name: str
    meaning: str
    metric: cloudwatch.Metric
    threshold: float = 1
    minutes: int = 1
    """How many minutes at or above the threshold set it off ..."""
    out_of: int = 5
    """... among the last so many."""
    subject: str | None = None
    """Tells apart several alarms of one kind."""


def add_alarms(
    scope: Construct, metrics: RouteMetrics, topic: sns.ITopic, created_queues: list[str], source_age_minutes: int
) -> dict[str, cloudwatch.Alarm]:
    alarms = {}
    for watch in (*_source(metrics, source_age_minutes), *_delivery(metrics), *_queues(metrics, created_queues)):
        key = f"{watch.name}-{watch.subject}" if watch.subject else watch.name
        alarms[key] = alarm = cloudwatch.Alarm(
            scope,
            f"Alarm-{key}",
            alarm_name=f"{metrics.function_name}-{key}",
            alarm_description=f"Route {metrics.route.name}: {watch.meaning} See {watch.name} in Headrace's runbook.",
            metric=watch.metric,
            threshold=watch.threshold,
            datapoints_to_alarm=watch.minutes,
            evaluation_periods=watch.out_of,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )
        alarm.add_alarm_action(actions.SnsAction(topic))
    return alarms


def _source(metrics: RouteMetrics, age_minutes: int) -> Iterator[Watch]:
    old = f"records have waited in the source for {age_minutes} minutes."
    if isinstance(metrics.route.source, KinesisSource):
        yield Watch("source-age", old, metrics.function("IteratorAge", "Maximum"), age_minutes * 60_000, minutes=3)
        yield Watch(
            "failure-objects",
            "Lambda gave up on records and stored them in the bucket.",
            metrics.counter(counters.FAILURE_OBJECTS, "Maximum"),
        )
        yield Watch(
            "failure-destination",
            "Lambda gave up on records and could not store them.",
            metrics.function("DestinationDeliveryFailures"),
        )
    elif metrics.source_queue_name:
        age = metrics.queue("ApproximateAgeOfOldestMessage", metrics.source_queue_name)
        yield Watch("source-age", old, age, age_minutes * 60, minutes=3)
    else:  # Lambda reports no age for Kafka, only how many offsets it is behind
        lag, minutes = _LAG_IN_BATCHES * defaults.batch_size(metrics.route), min(age_minutes, 60)
        behind = f"the consumer group has been {lag} messages behind for {minutes} minutes."
        yield Watch("source-age", behind, metrics.function("OffsetLag", "Maximum"), lag, minutes, out_of=minutes)


def _delivery(metrics: RouteMetrics) -> Iterator[Watch]:
    sinks = metrics.route.sinks
    yield Watch("errors", "the function keeps failing.", metrics.function("Errors"), minutes=3)
    yield Watch(
        "failing-records",
        "records keep going back to the source.",
        metrics.counter(counters.FAILED),
        minutes=10,
        out_of=15,
    )
    yield Watch("dead-letters", "records became dead letters.", metrics.counter(counters.DEAD_LETTERS))
    if not isinstance(metrics.route.source, SqsSource):
        yield Watch("stopped-lanes", "a shard or partition was stopped.", metrics.counter(counters.STOPPED_LANES))
    if any(isinstance(sink, AirflowAssetSink) for sink in sinks):
        yield Watch(
            "events-without-run",
            "Airflow holds asset events that no DAG run takes.",
            metrics.counter(counters.EVENTS_WITHOUT_RUN, "Maximum"),
            minutes=4,
        )
    if not all(isinstance(sink, AwsS3Sink) for sink in sinks):
        yield Watch(
            "oversized-records",
            "records went to the bucket, and the sink got pointers.",
            metrics.counter(counters.OVERSIZED),
        )


def _queues(metrics: RouteMetrics, created_queues: list[str]) -> Iterator[Watch]:
    for queue in created_queues:
        depth = metrics.queue("ApproximateNumberOfMessagesVisible", names.dead_letter_queue(queue))
        yield Watch("dead-letter-queue", f"SQS moved messages out of {queue}.", depth, subject=queue)
