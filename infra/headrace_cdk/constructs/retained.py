"""What holds records stays when its stack goes."""

from __future__ import annotations

from headrace_cdk.constructs import nag
from headrace_cdk.lazy_cdk import Construct, cdk


def removal_policy() -> cdk.RemovalPolicy:
    """Unlike RETAIN, it leaves nothing in the way of a second try when the first deployment fails."""
    return cdk.RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE


def private_bucket(
    scope: Construct,
    id: str,
    name: str,
    removal: cdk.RemovalPolicy,
    *,
    key: cdk.aws_kms.IKey | None = None,
    versioned: bool = False,
) -> cdk.aws_s3.Bucket:
    s3 = cdk.aws_s3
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
        removal_policy=removal,
    )
    nag.accept(bucket, "S1", "Access logs need a bucket that the account chooses; CloudTrail's data events cover it.")
    return bucket
