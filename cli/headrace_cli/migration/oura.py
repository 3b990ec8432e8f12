"""Oura's daemon.toml as a route. Oura goes on following the chain; the route takes over its sink."""

import re
from pathlib import Path
from typing import Any

from headrace.route import RouteError, document
from headrace.route.problems import Report
from headrace.route.spelling import loose
from headrace.route.tables import plain_table
from headrace_cli.migration.draft import Draft, Table, plain_name
from headrace_cli.migration.values import Unknown

_SINKS = {"awssqs": "AwsSqs", "awss3": "AwsS3"}
_NOT_NEEDED = {"fifo", "max_retries", "retry_policy"}
"""Version 1's keys for what the queue's name and Lambda's retries now decide."""


def source_from(given: str, cluster: Table) -> Table | None:
    """The [source] table for what `--source` names."""
    if found := re.fullmatch(r"kinesis://([^/]+)/?", given):
        return {"type": "Kinesis", "stream_name": found[1]}
    if re.match(r"arn:[\w-]+:kinesis:", given):
        return {"type": "Kinesis", "stream_arn": given}
    if re.match(r"https?://|arn:[\w-]+:sqs:", given):
        return {"type": "Sqs", "sqs_queue": given}
    if found := re.fullmatch(r"kafka://([^/]+)/?", given):
        cluster = cluster or {"cluster_arn": Unknown("the topic's cluster", "--kafka-cluster")}
        return {"type": "Kafka", "topics": [found[1]], **cluster}
    return None


def draft_route(path: Path, source: Table | None, names: set[str]) -> Draft:
    """Raises RouteError."""
    report = Report(str(path), document.read_text(path))
    top = plain_table(document.parse(report.text, report.file), (), report) or {}
    sink = plain_table(top.get("sink", {}), ("sink",), report) or {}
    if (kind := _SINKS.get(loose(str(sink.get("type"))))) is None:
        message = "is not AwsSqs or AwsS3, the sinks of Oura that a route can take over; keep this daemon as it is"
        report.error(("sink", "type"), message if sink else "is missing; name Oura's daemon.toml, with its [sink]")
    filters = _rollback_buffer(top, report)
    if report.errors:
        raise RouteError(report.errors)
    sink = {key: value for key, value in sink.items() if key not in _NOT_NEEDED} | {"type": kind}
    subject = str(sink.get("queue_url") or sink.get("bucket") or path.stem).strip().rpartition("/")[2]
    return Draft(
        name=plain_name(subject, names),
        origins=[str(path)],
        source=source or {"type": Unknown("the stream, queue or topic that will carry Oura's events", "--source")},
        filters=filters,
        sinks=[sink],
        steps=_steps(buffered=bool(filters)),
        warnings=_warnings(buffered=bool(filters), to_s3=kind == "AwsS3"),
    )


def _rollback_buffer(top: Table, report: Report) -> list[Table]:
    """Version 2 has it as a filter, and version 1 as a key of the source."""
    filters = top.get("filters", [])
    tables: list[Any] = [*(filters if isinstance(filters, list) else [filters]), top.get("source", {})]
    plain = [plain_table(table, ("filters",), report) or {} for table in tables]
    return [{"type": "RollbackBuffer", "min_depth": table["min_depth"]} for table in plain if table.get("min_depth")]


def _steps(*, buffered: bool) -> list[str]:
    feed = "Have Oura write to the route's source, each chain under one partition key, partition or message group."
    if buffered:
        feed += " Take the rollback buffer out of daemon.toml, or records wait in both buffers."
    return [
        "Run `cdk deploy --all`, then `headrace doctor`. The route idles while its source is empty.",
        "Stop Oura. Its stored cursor, or else an [intersect] at the last block that it sent, is where it goes on.",
        f"{feed} Its source and its other filters stay as they are.",
        "Start Oura again.",
    ]


def _warnings(*, buffered: bool, to_s3: bool) -> list[str]:
    if not buffered and not to_s3:
        return []
    warning = (
        f"{'RollbackBuffer' if buffered else 'Naming objects by block'} needs whole chain events: those of Oura 1, or "
        "{event, point, record} as Oura 2's Stdout sink prints them. Oura 2's Kafka and SQS sinks send only the record."
    )
    if buffered:
        warning += " If you feed the route through those, leave the buffer in Oura and remove it from the route."
    return [warning]
