"""The alarms of a route. Each has a section of the same name in docs/runbook.md."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from aws_cdk import Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_events as events
from aws_cdk import aws_kinesis as kinesis
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from headrace.model import counters
from headrace.route import Route, defaults
from headrace.route.model import AirflowAssetSink, AwsS3Sink, KafkaSource, KinesisSource, SqsSource
from headrace.sources.sqs.backoff import LONGEST_DELAY
from headrace_cdk import names
from headrace_cdk.constructs.metrics import RouteMetrics
from headrace_cdk.outage import retry_seconds

_LAG_IN_BATCHES = 10
_PATIENCE_SECONDS = 25 * 60
"""Leaves five of an alarm's thirty minutes to CloudWatch."""


@dataclass(frozen=True)
class Watched:
    sweep: events.Rule
    mappings: list[lambda_.CfnEventSourceMapping]
    created_queues: list[str]
    stream: kinesis.IStream | None
    in_vpc: bool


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
    is_heartbeat: bool = False
    """Whether it is the minutes below the threshold that count, and those without a value.

    Only AWS's own metrics are watched so. One that an upgrade introduced would have no past, and set it off at once.
    """


def add_alarms(
    scope: Construct, metrics: RouteMetrics, topic: sns.ITopic, watched: Watched, source_age_minutes: int
) -> dict[str, cloudwatch.Alarm]:
    alarms = {}
    comparison, missing = cloudwatch.ComparisonOperator, cloudwatch.TreatMissingData
    for watch in (
        *_source(metrics, source_age_minutes),
        *_delivery(metrics, source_age_minutes),
        *_function(metrics),
        *_mappings(metrics, watched),
        *_queues(metrics, watched.created_queues),
    ):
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
            comparison_operator=comparison.LESS_THAN_THRESHOLD if watch.is_heartbeat else None,
            treat_missing_data=missing.BREACHING if watch.is_heartbeat else missing.NOT_BREACHING,
        )
        if watch.is_heartbeat:  # made last, so that a new route's first beat is as near as can be
            alarm.node.add_dependency(watched.sweep, *watched.mappings)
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


def _tries(route: Route, patience_seconds: int) -> tuple[int, int]:
    """Three failed tries, or as many as end within that time, and the minutes that they can span."""
    apart, timeout = retry_seconds(route), route.function.timeout_seconds
    tries = min(3, 1 + max(0, patience_seconds - timeout) // apart)
    return tries, max(5, math.ceil(((tries - 1) * apart + timeout) / 60) + 1)


def _function(metrics: RouteMetrics) -> Iterator[Watch]:
    tries, span = _tries(metrics.route, _PATIENCE_SECONDS)
    yield Watch("errors", "the function keeps failing.", metrics.function("Errors"), minutes=tries, out_of=span)
    yield Watch("throttles", "Lambda keeps throttling the function.", metrics.function("Throttles"), 1, 10, 15)
    # Only the schedule invokes the function asynchronously.
    sweeps, lines = metrics.function("AsyncEventsReceived"), metrics.logs("IncomingLogEvents")
    yield Watch("sweep-missing", "the sweep does not run.", sweeps, 1, 10, 10, is_heartbeat=True)
    silent = "the function writes no log, and so no metric."
    yield Watch("logs-missing", silent, lines, 1, 20, 20, is_heartbeat=True)
    unfinished = metrics.counter(counters.UNFINISHED_SWEEPS)
    yield Watch("sweep-unfinished", "the sweep keeps ending unfinished.", unfinished, 1, 17, 20)


def _mappings(metrics: RouteMetrics, watched: Watched) -> Iterator[Watch]:
    stopped, failing = metrics.counter(counters.MAPPINGS_STOPPED), metrics.counter(counters.MAPPINGS_FAILING)
    yield Watch("mapping-stopped", "a mapping is missing or disabled.", stopped, 1, 12, 15)
    yield Watch("mapping-failing", "a mapping reports a problem, or ignores failed records.", failing, 1, 12, 15)
    # From a VPC the sweep may have no way to Lambda's API.
    unread, source, stream = "nothing polls the source.", metrics.route.source, watched.stream
    if watched.in_vpc and stream and _is_in_account(stream, Stack.of(watched.sweep)):
        polls = metrics.stream("GetRecords.Success", stream.stream_name)
        yield Watch("not-polling", unread, polls, 1, 15, 15, is_heartbeat=True)
    if isinstance(source, KafkaSource) and source.provisioned_pollers:
        for topic, mapping in zip(source.topics, watched.mappings, strict=True):
            dropped = metrics.mapping("DroppedEventCount", mapping.ref)
            yield Watch("dropped-records", f"Lambda dropped records of {topic}.", dropped, subject=topic)
            if watched.in_vpc:
                pollers = metrics.mapping("ProvisionedPollers", mapping.ref, "Maximum")
                yield Watch("not-polling", unread, pollers, 1, 15, 15, subject=topic, is_heartbeat=True)


def _is_in_account(stream: kinesis.IStream, stack: Stack) -> bool:
    """An alarm sees no other account's metrics."""
    return bool(stack.resolve(stream.env.account) == stack.resolve(stack.account))


def _stuck_records(metrics: RouteMetrics, seconds: int) -> Watch:
    if isinstance(metrics.route.source, SqsSource):
        # A message on a quiet queue is reported once, and then not until its delay is over.
        tries, span = 1, LONGEST_DELAY // 60 + 5
    else:
        # The wait is reported as an invocation ends. Where those are very long, an earlier one has to count.
        tries, span = _tries(metrics.route, 5 * 60)
        seconds = max(60, seconds - max(0, retry_seconds(metrics.route) - 10 * 60))
    stuck = f"records that failed have to wait {seconds // 60} minutes or more."
    return Watch("stuck-records", stuck, metrics.counter(counters.LONGEST_WAIT, "Maximum"), seconds, tries, span)


def _delivery(metrics: RouteMetrics, age_minutes: int) -> Iterator[Watch]:
    sinks = metrics.route.sinks
    yield _stuck_records(metrics, age_minutes * 60)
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
    if metrics.source_queue_name and metrics.source_queue_name not in created_queues:
        moved = "messages failed their last receive, and SQS moves them to a dead-letter queue."
        yield Watch("last-receives", moved, metrics.counter(counters.LAST_RECEIVES))
    for queue in created_queues:
        depth = metrics.queue("ApproximateNumberOfMessagesVisible", names.dead_letter_queue(queue))
        yield Watch("dead-letter-queue", f"SQS moved messages out of {queue}.", depth, subject=queue)
