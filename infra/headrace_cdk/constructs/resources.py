"""The streams, queues and buckets of a route: given as objects, created, or found by name."""

from aws_cdk import Stack
from aws_cdk import aws_kinesis as kinesis
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from headrace.route import Route
from headrace.route.model import AwsS3Sink, AwsSqsSink, KinesisSource, SqsSource
from headrace_cdk import outage
from headrace_cdk.arns import place_of_queue
from headrace_cdk.constructs import created, fixed_settings
from headrace_cdk.constructs.given import Given


class Resources:
    """Created ones have their own name in their id, so that renaming or adding a sink replaces none."""

    def __init__(self, scope: Construct, route: Route, given: Given) -> None:
        self._scope = scope
        self.stream: kinesis.IStream | None = None
        self.queue: sqs.IQueue | None = None
        self.cluster_arn: str | None = None
        self.dead_letter_queues: dict[str, sqs.IQueue] = {}
        """By the name of the created queue that each serves."""
        source = route.source
        if isinstance(source, KinesisSource):
            self.stream = given.stream or self._stream(source)
        elif isinstance(source, SqsSource):
            self.queue = given.queue or self._source_queue(source, outage.visibility_seconds(route))
        else:
            self.cluster_arn = given.cluster_arn or source.cluster_arn
        if not isinstance(source, SqsSource):
            fixed_settings.refuse_changes(scope, source, self.cluster_arn)

        queues = [sink for sink in route.sinks if isinstance(sink, AwsSqsSink)]
        buckets = [sink for sink in route.sinks if isinstance(sink, AwsS3Sink)]
        new_queues = {
            name: self._with_dead_letters(name, created.sink_queue(scope, name))
            for name in dict.fromkeys(sink.queue for sink in queues if sink.create)
        }
        new_buckets = {
            name: created.private_bucket(scope, f"Bucket-{name}", name)
            for name in dict.fromkeys(sink.bucket for sink in buckets if sink.create)
        }
        self.sink_queues: dict[str, sqs.IQueue] = {
            sink.name: given.queues.get(sink.name)
            or new_queues.get(sink.queue_name or "")
            or self._existing_queue(f"Sink-{sink.name}", sink)
            for sink in queues
        }
        self.sink_buckets: dict[str, s3.IBucket] = {
            sink.name: given.buckets.get(sink.name)
            or new_buckets.get(sink.bucket)
            or s3.Bucket.from_bucket_name(scope, f"Sink-{sink.name}", sink.bucket)
            for sink in buckets
        }

    @property
    def source_arn(self) -> str | None:
        """None for self-managed Kafka."""
        return self.stream.stream_arn if self.stream else self.queue.queue_arn if self.queue else self.cluster_arn

    def source_keys(self) -> list[kms.IKey]:
        keys = [self.stream and self.stream.encryption_key, self.queue and self.queue.encryption_master_key]
        return [key for key in keys if key]

    def sink_keys(self) -> list[kms.IKey]:
        keys = [queue.encryption_master_key for queue in self.sink_queues.values()]
        keys += [bucket.encryption_key for bucket in self.sink_buckets.values()]
        return [key for key in keys if key]

    def _stream(self, source: KinesisSource) -> kinesis.IStream:
        if source.create:
            return created.stream(self._scope, source.stream)
        own = Stack.of(self._scope).format_arn(service="kinesis", resource="stream", resource_name=source.stream)
        return kinesis.Stream.from_stream_arn(self._scope, "Source", source.stream_arn or own)

    def _source_queue(self, source: SqsSource, visibility_seconds: int) -> sqs.IQueue:
        if not source.create:
            return self._existing_queue("Source", source)
        return self._with_dead_letters(
            source.queue, created.source_queue(self._scope, source.queue, visibility_seconds)
        )

    def _with_dead_letters(self, name: str, queue: sqs.Queue) -> sqs.IQueue:
        if queue.dead_letter_queue:
            self.dead_letter_queues[name] = queue.dead_letter_queue.queue
        return queue

    def _existing_queue(self, id: str, table: SqsSource | AwsSqsSink) -> sqs.IQueue:
        account, region = place_of_queue(table)
        arn = Stack.of(self._scope).format_arn(service="sqs", resource=table.queue, account=account, region=region)
        url = table.sqs_queue if isinstance(table, SqsSource) else table.queue_url
        return sqs.Queue.from_queue_attributes(self._scope, id, queue_arn=arn, queue_name=table.queue, queue_url=url)
