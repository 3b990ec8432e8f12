"""The route's source, and how long an outage it survives."""

import json
from typing import Any

from headrace.route import defaults
from headrace.route.model import KafkaSource, KinesisSource, SqsSource, region_of_queue
from headrace.sources.sqs.backoff import delay_seconds
from headrace_cdk.arns import place_of_source
from headrace_cdk.checks.kafka import misplaced_secrets
from headrace_cdk.outage import OUTAGE_SECONDS, retry_seconds
from headrace_cli.operations.doctor.findings import Visit
from headrace_cli.operations.doctor.function import mappings_of
from headrace_cli.terminal import counted, duration

_LARGEST_RECORD = "4.5 MiB"
_LARGEST_RECORD_KIB = 4.5 * 1024
"""With base64, what fills Lambda's event of 6 MiB."""


def check(visit: Visit) -> None:
    source = visit.route.source
    if isinstance(source, KinesisSource):
        with visit.checking("source", f"the stream {source.stream} does not exist", created=source.create):
            _stream(visit, source)
    elif isinstance(source, SqsSource):
        with visit.checking("source", f"the queue {source.queue} does not exist", created=source.create):
            _queue(visit, source)
    else:
        with visit.checking("source", f"the cluster {source.cluster_arn} does not exist"):
            _cluster(visit, source)
        with visit.checking("outage"):
            visit.note("an outage may last as long as each topic's retention.ms, which only the brokers can tell")
        with visit.checking("source"):
            visit.note(f"Lambda passes over a message above {_LARGEST_RECORD}, uncompressed; keep producers below that")


def queue_attributes(visit: Visit, url: str | None, name: str, region: str | None) -> dict[str, str]:
    sqs = visit.account("sqs", region_of_queue(url) or region)
    url = url or sqs.get_queue_url(QueueName=name)["QueueUrl"]
    return dict(sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"])


def check_key(visit: Visit, key: str | None) -> None:
    if key and "alias/aws/" not in key and not visit.route.function.kms_keys:
        visit.warning(f"is encrypted with {key}; unless the role has that key another way, add it to kms_keys")


def _stream(visit: Visit, source: KinesisSource) -> None:
    named = {"StreamARN": source.stream_arn} if source.stream_arn else {"StreamName": source.stream}
    kinesis = visit.account("kinesis", place_of_source(source).region)
    stream = kinesis.describe_stream_summary(**named)["StreamDescriptionSummary"]
    visit.lanes, state = stream["OpenShardCount"], stream["StreamStatus"].lower()
    say = visit.ok if state in ("active", "updating") else visit.problem
    say(f"the stream {source.stream} is {state}, with {counted(stream['OpenShardCount'], 'shard')}")
    check_key(visit, stream.get("KeyId"))
    if stream.get("MaxRecordSizeInKiB", 0) >= _LARGEST_RECORD_KIB:
        visit.warning(f"it takes records above {_LARGEST_RECORD}, which Lambda passes over; lower its maximum size")
    _outage(
        visit,
        stream["RetentionPeriodHours"] * 3600,
        "records pass the stream's retention and are lost",
        "its retention",
    )


def _queue(visit: Visit, source: SqsSource) -> None:
    queue = queue_attributes(visit, source.sqs_queue, source.queue, source.region_name)
    visit.lanes = defaults.max_concurrency(source)
    visit.ok(f"the queue {source.queue} holds {counted(int(queue['ApproximateNumberOfMessages']), 'waiting message')}")
    check_key(visit, queue.get("KmsMasterKeyId"))
    visibility, timeout = int(queue["VisibilityTimeout"]), visit.route.function.timeout_seconds
    if visibility < timeout:
        fix = f"raise it to {6 * timeout}"
        visit.problem(f"its visibility timeout of {visibility} seconds is below the function's {timeout}; {fix}")
    if visibility > (allowed := retry_seconds(visit.route)):
        late = "so the errors alarm can miss a message that ends the function"
        visit.warning(f"its visibility timeout is {visibility} seconds, {late}; lower it to {allowed}")
    retention, redrive = int(queue["MessageRetentionPeriod"]), json.loads(queue.get("RedrivePolicy") or "{}")
    receives = int(redrive.get("maxReceiveCount", 0))
    # The last receive is the last chance, so only the waits before it count.
    retried = sum(delay_seconds(receive, visibility) for receive in range(1, receives))
    if redrive and retried < retention:
        ending = f"messages have had their {counted(receives, 'receive')} and move to the dead-letter queue"
        _outage(visit, retried, ending, "maxReceiveCount")
    else:
        _outage(visit, retention, "messages pass the queue's retention and are lost", "MessageRetentionPeriod")
    if redrive:
        with visit.checking("source"):
            _dead_letter_queue(visit, redrive["deadLetterTargetArn"])
    _other_readers(visit, queue["QueueArn"])


def _dead_letter_queue(visit: Visit, arn: str) -> None:
    region, _, name = arn.split(":")[3:]
    if count := int(queue_attributes(visit, None, name, region)["ApproximateNumberOfMessages"]):
        visit.warning(f"its dead-letter queue {name} holds {counted(count, 'message')}; redrive them to the queue")


def _other_readers(visit: Visit, arn: str) -> None:
    own = visit.target.function.split(":function:")[-1] if visit.target else None
    for mapping in mappings_of(visit, EventSourceArn=arn):
        if (name := mapping["FunctionArn"].split(":")[6]) != own and mapping.get("State") == "Enabled":
            visit.problem(f"the function {name} reads this queue too, and takes messages that the route then misses")


def _cluster(visit: Visit, source: KafkaSource) -> None:
    for key, message in misplaced_secrets(source, visit.account.region):
        (visit.problem if key == "secret" else visit.warning)(f"its {key} {message}")
    if not source.cluster_arn:
        visit.note("only Lambda reaches these brokers; the mapping's last result tells whether it does")
        return
    kafka = visit.account("kafka", place_of_source(source).region)
    cluster: dict[str, Any] = kafka.describe_cluster_v2(ClusterArn=source.cluster_arn)["ClusterInfo"]
    say = visit.problem if cluster["State"] in ("CREATING", "DELETING", "FAILED") else visit.ok
    say(f"the cluster {cluster['ClusterName']} is {cluster['State'].lower()}")


def _outage(visit: Visit, seconds: int, ending: str, setting: str) -> None:
    with visit.checking("outage"):
        message = f"survives an outage of {duration(seconds)}; then {ending}"
        if seconds >= OUTAGE_SECONDS:
            visit.ok(message)
        else:
            visit.warning(f"{message}. To outlast {duration(OUTAGE_SECONDS)}, raise {setting}")
