"""What Kinesis and Kafka share: Lambda reads them in order from a position, and brings a failed batch again."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime

from headrace.model import counters
from headrace.route.problems import Report
from headrace_cdk.constructs.alarms import AlarmContext, AlarmRule, stuck_records
from headrace_cdk.sources.base import Config, SourceInfra

RETRY_FOR_EVER = {"MaximumRetryAttempts": -1, "MaximumRecordAgeInSeconds": -1}
_RETRY_PAUSE_SECONDS = 60
"""Assumed for the longest pause before Lambda brings a stream's batch again. AWS gives no figure."""


class StreamInfra(SourceInfra[Config]):
    def retry_seconds(self) -> int:
        return self.route.function.timeout_seconds + _RETRY_PAUSE_SECONDS

    def lane_alarms(self, context: AlarmContext) -> Iterator[AlarmRule]:
        # The wait is reported as an invocation ends. Where those are very long, an earlier one has to count.
        seconds = max(60, context.age_minutes * 60 - max(0, self.retry_seconds() - 10 * 60))
        yield stuck_records(context.metrics, seconds, *context.tries_within(5 * 60))
        stopped = context.metrics.counter(counters.STOPPED_LANES)
        yield AlarmRule("stopped-lanes", "a shard or partition was stopped.", stopped)


def check_timestamp(timestamp: datetime | None, report: Report) -> None:
    if timestamp and timestamp > datetime.now(UTC):
        report.error(("source", "timestamp"), "lies in the future, which Lambda refuses; give a time that has passed")


def epoch_seconds(timestamp: datetime | None) -> int | None:
    return int(timestamp.timestamp()) if timestamp else None
