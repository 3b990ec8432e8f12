"""The CDK objects that stand in for keys of a route file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, cast

from aws_cdk import CfnResource, Token
from aws_cdk import aws_kinesis as kinesis
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs

from headrace.route.model import SqsSource
from headrace_cdk.arns import Place
from headrace_cdk.checks import RouteFile


class Cluster(Protocol):
    """Such as the MSK module's `ICluster`."""

    @property
    def cluster_arn(self) -> str: ...


Source = kinesis.IStream | sqs.IQueue | Cluster | CfnResource
Sink = sqs.IQueue | s3.IBucket

_MSK_TYPES = ("AWS::MSK::Cluster", "AWS::MSK::ServerlessCluster")


@dataclass(frozen=True)
class Given:
    stream: kinesis.IStream | None
    queue: sqs.IQueue | None
    cluster_arn: str | None
    queues: dict[str, sqs.IQueue]
    buckets: dict[str, s3.IBucket]

    @classmethod
    def sort(cls, source: Source | None, sinks: Mapping[str, Sink]) -> "Given":
        """By their attributes, since the CDK's interfaces do not work with isinstance."""
        is_l1_cluster = isinstance(source, CfnResource) and source.cfn_resource_type in _MSK_TYPES
        given = cls(
            stream=cast(kinesis.IStream, source) if hasattr(source, "stream_arn") else None,
            queue=cast(sqs.IQueue, source) if hasattr(source, "queue_url") else None,
            cluster_arn=getattr(source, "attr_arn" if is_l1_cluster else "cluster_arn", None),
            queues={name: cast(sqs.IQueue, sink) for name, sink in sinks.items() if hasattr(sink, "queue_url")},
            buckets={name: cast(s3.IBucket, sink) for name, sink in sinks.items() if hasattr(sink, "bucket_arn")},
        )
        if source is not None and not (given.stream or given.queue or given.cluster_arn):
            raise TypeError(f"source cannot be a {type(source).__name__}; pass a stream, a queue or an MSK cluster")
        for name in sinks.keys() - given.queues.keys() - given.buckets.keys():
            raise TypeError(f"sinks[{name!r}] cannot be a {type(sinks[name]).__name__}; pass a queue or a bucket")
        return given

    def overrides(self) -> dict[str, Any]:
        """For the function: the real names, which CloudFormation fills in."""
        source: dict[str, str | None] = {}
        if self.stream:
            source = {"stream_arn": self.stream.stream_arn, "stream_name": None, "region_name": None, "create": None}
        elif self.queue:
            source = {"sqs_queue": self.queue.queue_url, "queue_name": None, "region_name": None, "create": None}
        elif self.cluster_arn:
            source = {"cluster_arn": self.cluster_arn, "bootstrap_servers": None}
        sinks = {
            name: {"queue_url": queue.queue_url, "queue_name": None, "region": None, "create": None}
            for name, queue in self.queues.items()
        } | {name: {"bucket": bucket.bucket_name, "create": None} for name, bucket in self.buckets.items()}
        return {"source": source, "sinks": sinks}

    def samples(self, target: Place) -> dict[str, Any]:
        """For the checks at synth: the same keys, with names of the right form in place of the unknown ones."""
        samples = self.overrides()
        source = samples["source"]
        if self.stream:
            account, region = _place(target, self.stream)
            source["stream_arn"] = f"arn:aws:kinesis:{region}:{account}:stream/given"
        elif self.queue:
            source["sqs_queue"] = _sample_url(self.queue, "source", target)
        elif Token.is_unresolved(self.cluster_arn):
            account, region = _place(target)
            source["cluster_arn"] = f"arn:aws:kafka:{region}:{account}:cluster/given/given"
        for index, (name, queue) in enumerate(self.queues.items()):
            label = "source" if self.queue and queue.queue_arn == self.queue.queue_arn else f"sink-{index}"
            samples["sinks"][name]["queue_url"] = _sample_url(queue, label, target)
        for name in self.buckets:
            samples["sinks"][name]["bucket"] = "given"
        return samples

    def check(self, file: RouteFile) -> None:
        """Add to the file's report what only the objects show."""
        sink_names = [sink.name for sink in file.route.sinks]
        for name in sorted({*self.queues, *self.buckets}.difference(sink_names)):
            file.report.error(("sink",), f"none is named {name!r}; the keys of `sinks` must be among {sink_names}")
        resource = self.queue.node.default_child if self.queue else None
        if isinstance(file.route.source, SqsSource) and isinstance(resource, sqs.CfnQueue):
            visibility = 30 if resource.visibility_timeout is None else resource.visibility_timeout
            timeout = file.route.function.timeout_seconds
            if not Token.is_unresolved(visibility) and visibility < timeout:
                file.report.error(
                    ("function", "timeout_seconds"),
                    f"is longer than the source queue's visibility timeout of {visibility:g} s, which Lambda refuses; "
                    f"give the queue visibility_timeout=Duration.seconds({6 * timeout})",
                )


def known(value: str) -> str | None:
    """None for a value that only CloudFormation will know."""
    return None if Token.is_unresolved(value) else value


def _place(target: Place, resource: kinesis.IStream | sqs.IQueue | None = None) -> tuple[str, str]:
    own = Place(known(resource.env.account), known(resource.env.region)) if resource else Place()
    return own.account or target.account or "000000000000", own.region or target.region or "us-east-1"


def _sample_url(queue: sqs.IQueue, label: str, target: Place) -> str:
    account, region = _place(target, queue)
    return f"https://sqs.{region}.amazonaws.com/{account}/{label}{'.fifo' if queue.fifo else ''}"
