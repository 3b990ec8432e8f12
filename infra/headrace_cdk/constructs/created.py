"""The resources of `create = true`. They hold records, so they stay when their stack goes."""

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_kinesis as kinesis
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from headrace_cdk import names, outage
from headrace_cdk.constructs import nag

KEPT = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
"""Unlike RETAIN, it leaves nothing in the way of a second try when the first deployment fails."""


def stream(scope: Construct, name: str) -> kinesis.Stream:
    made = kinesis.Stream(
        scope,
        f"Stream-{name}",
        stream_name=name,
        stream_mode=kinesis.StreamMode.ON_DEMAND,
        retention_period=Duration.days(outage.STREAM_RETENTION_DAYS),
        encryption=kinesis.StreamEncryption.MANAGED,
        removal_policy=KEPT,
    )
    nag.accept(made, "KDS3", "AWS's key for Kinesis needs no grant to producers. For another key, bring the stream.")
    return made


def source_queue(scope: Construct, name: str, visibility_seconds: int) -> sqs.Queue:
    """No content-based deduplication: it would drop a producer's second message with the same body."""
    return _queue(scope, name, visibility_seconds, outage.SOURCE_RECEIVES, deduplicate_by_content=False)


def sink_queue(scope: Construct, name: str) -> sqs.Queue:
    """Headrace's own deduplication id takes precedence over the content's, which serves other producers."""
    return _queue(scope, name, outage.SHORTEST_VISIBILITY_SECONDS, outage.SINK_RECEIVES, deduplicate_by_content=True)


def _queue(
    scope: Construct, name: str, visibility_seconds: int, receives: int, *, deduplicate_by_content: bool
) -> sqs.Queue:
    fifo = name.endswith(".fifo") or None  # CloudFormation refuses FifoQueue: false
    retention = Duration.days(outage.QUEUE_RETENTION_DAYS)
    dead_letters = sqs.Queue(
        scope,
        f"DeadLetterQueue-{name}",
        queue_name=names.dead_letter_queue(name),
        fifo=fifo,
        retention_period=retention,
        encryption=sqs.QueueEncryption.SQS_MANAGED,
        enforce_ssl=True,
        removal_policy=KEPT,
    )
    return sqs.Queue(
        scope,
        f"Queue-{name}",
        queue_name=name,
        fifo=fifo,
        content_based_deduplication=fifo and deduplicate_by_content,
        retention_period=retention,
        visibility_timeout=Duration.seconds(visibility_seconds),
        dead_letter_queue=sqs.DeadLetterQueue(queue=dead_letters, max_receive_count=receives),
        encryption=sqs.QueueEncryption.SQS_MANAGED,
        enforce_ssl=True,
        removal_policy=KEPT,
    )


def private_bucket(
    scope: Construct,
    id: str,
    name: str,
    removal_policy: RemovalPolicy = KEPT,
    *,
    key: kms.IKey | None = None,
    versioned: bool = False,
) -> s3.Bucket:
    bucket = s3.Bucket(
        scope,
        id,
        bucket_name=name,
        block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
        object_ownership=s3.ObjectOwnership.BUCKET_OWNER_ENFORCED,
        encryption=s3.BucketEncryption.KMS if key else s3.BucketEncryption.S3_MANAGED,
        encryption_key=key,
        bucket_key_enabled=True if key else None,
        enforce_ssl=True,
        versioned=versioned,
        removal_policy=removal_policy,
    )
    nag.accept(bucket, "S1", "Access logs need a bucket that the account chooses; CloudTrail's data events cover it.")
    return bucket
