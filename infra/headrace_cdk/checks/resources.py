"""Streams, queues and buckets: where they are, and how Lambda may read them."""

from datetime import UTC, datetime

from headrace.route import defaults
from headrace.route.model import AwsS3Sink, AwsSqsSink, KafkaSource, SqsSource
from headrace.route.problems import Report
from headrace_cdk.arns import Place, place_of_queue, place_of_source
from headrace_cdk.checks.route_file import RouteFile

_EXAMPLE_ACCOUNT = "123456789012"


def check(file: RouteFile, target: Place) -> None:
    source, report = file.route.source, file.report
    _source_place(file, target)
    if isinstance(source, SqsSource):
        _sqs_batching(source, report)
    elif source.timestamp and source.timestamp > datetime.now(UTC):
        report.error(("source", "timestamp"), "lies in the future, which Lambda refuses; give a time that has passed")
    for path, sink in file.sinks.items():
        creates = isinstance(sink, AwsSqsSink | AwsS3Sink) and sink.create
        if creates and _differ(getattr(sink, "region", None), target.region):
            report.error(
                (*path, "region"),
                f"differs from {target.region}, where the stack would create it; remove region, or remove create",
            )
        if isinstance(sink, AwsSqsSink) and _differ(account := place_of_queue(sink).account, target.account):
            report.note(
                (*path, "queue_url"),
                f"is in account {account}; its policy must give the function's role sqs:SendMessage and "
                "sqs:GetQueueAttributes",
            )


def _differ(given: str | None, target: str | None) -> bool:
    return bool(given and target and given != target)


def _source_place(file: RouteFile, target: Place) -> None:
    source, report = file.route.source, file.report
    place = place_of_source(source)
    key = next((key for key in ("cluster_arn", "stream_arn", "sqs_queue") if getattr(source, key, None)), "region_name")
    path = ("source", key)
    if place.account == _EXAMPLE_ACCOUNT != target.account:
        say = report.error if target.account else report.note
        say(
            path, f"is an example (account {_EXAMPLE_ACCOUNT}); before you deploy, put in your own or remove this route"
        )
    elif _differ(place.region, target.region):
        report.error(
            path,
            f"is in {place.region} and the deployment in {target.region}, but Lambda reads only from its own Region; "
            f"deploy with AWS_REGION={place.region}",
        )
    elif _differ(place.account, target.account):
        if isinstance(source, KafkaSource):
            report.error(
                path,
                f"is in account {place.account} and the deployment in {target.account}; deploy to the cluster's "
                "account, or read the cluster by bootstrap_servers",
            )
        else:
            report.note(path, f"is in account {place.account}; its resource policy must let the function's role read")


def _sqs_batching(source: SqsSource, report: Report) -> None:
    most = defaults.FIFO_BATCH_SIZE
    large = (source.batch_size or 0) > most
    if source.fifo and large:
        report.error(("source", "batch_size"), f"Lambda takes at most {most} messages from a FIFO queue; write {most}")
    if source.fifo and source.batch_window_seconds:
        report.error(("source", "batch_window_seconds"), "Lambda has no batch window on a FIFO queue; remove it")
    if not source.fifo and large and source.batch_window_seconds == 0:
        report.error(
            ("source", "batch_window_seconds"),
            f"Lambda needs a window for batches of more than {most} messages; write 1, or lower batch_size to {most}",
        )
