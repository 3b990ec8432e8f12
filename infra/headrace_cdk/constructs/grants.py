"""What the function's own code may do. `source_grants` has what Lambda needs to read the source."""

from collections.abc import Sequence

from headrace.route import Route
from headrace.route.model import AirflowSink, AwsS3Sink, AwsSqsSink, ExtendedDecoder, SchemaDecoder
from headrace_cdk.constructs.policy import Policy
from headrace_cdk.constructs.resources import Resources
from headrace_cdk.constructs.state import HeadraceState

_ONE_OBJECT_A_RECORD = "Object keys are made from each record's identity, under a prefix that is this route's alone."


def grant_state(policy: Policy, route: Route, state: HeadraceState) -> None:
    """The route's own items and objects, and no other route's."""
    own_keys = [f"lane#{route.name}#*", f"held#{route.name}#*"]
    policy.allow(
        "dynamodb",
        "GetItem BatchGetItem PutItem UpdateItem",  # a transaction needs only the actions of its parts
        [policy.arn("dynamodb", f"table/{state.table_name}")],
        conditions={"ForAllValues:StringLike": {"dynamodb:LeadingKeys": own_keys}},
    )
    dead_letters, held, large = (
        policy.objects(state.bucket_name, f"{prefix}/{route.name}/") for prefix in ("dead-letters", "held", "large")
    )
    policy.allow("s3", "GetObject PutObject DeleteObject", [dead_letters, held], wildcard=_ONE_OBJECT_A_RECORD)
    policy.allow("s3", "PutObject", [large], wildcard=_ONE_OBJECT_A_RECORD)
    # Not limited by prefix: without it S3 answers 403 for a missing object, and Lambda refuses the destination.
    policy.allow("s3", "ListBucket", [policy.arn("s3", state.bucket_name, account="", region="")])


def grant_sinks(policy: Policy, route: Route, resources: Resources) -> None:
    for sink in route.sinks:
        if isinstance(sink, AwsSqsSink):
            actions = "SendMessage GetQueueAttributes" + (" GetQueueUrl" if sink.queue_name else "")
            policy.allow("sqs", actions, [resources.sink_queues[sink.name].queue_arn])
        elif isinstance(sink, AwsS3Sink):
            objects = policy.objects(resources.sink_buckets[sink.name].bucket_name, sink.prefix)
            policy.allow("s3", "PutObject", [objects], wildcard="The sink writes one object a record under its prefix.")
        else:
            _grant_airflow(policy, sink)


def _grant_airflow(policy: Policy, sink: AirflowSink) -> None:
    for secret in filter(None, (sink.secret, sink.root_ca_secret)):
        policy.allow_secret(secret)
    if sink.mwaa_environment:
        # InvokeRestApi reaches a private web server only for a caller who may log in to it too.
        actions = "CreateWebLoginToken" + (" InvokeRestApi" if sink.auth == "invoke" else "")
        policy.allow("airflow", actions, [policy.arn("airflow", f"role/{sink.mwaa_environment}/{sink.airflow_role}")])


def grant_decoders(policy: Policy, route: Route) -> None:
    for decoder in route.source.decode:
        if isinstance(decoder, ExtendedDecoder) and decoder.buckets:
            objects = [policy.objects(bucket) for bucket in decoder.buckets]
            policy.allow("s3", "GetObject", objects, wildcard="The producer chooses the keys of its payloads.")
            # So that a payload that is gone gives 404 and a dead letter, where 403 would hold the record for ever.
            policy.allow(
                "s3", "ListBucket", [policy.arn("s3", name, account="", region="") for name in decoder.buckets]
            )
        elif isinstance(decoder, SchemaDecoder):
            if decoder.secret:
                policy.allow_secret(decoder.secret)
            if decoder.framing == "glue":
                reason = "A record names only its schema version's id, and Glue checks such a call against no ARN."
                policy.allow("glue", "GetSchemaVersion", ["*"], wildcard=reason)


def grant_keys(
    policy: Policy, route: Route, named: Sequence[str], *, reads: Sequence[str], writes: Sequence[str]
) -> None:
    """Key ARNs: `named` by the user for any purpose, or known to encrypt what the route `reads` or `writes`."""
    named = [
        *named,
        *(key if key.startswith("arn:") else policy.arn("kms", f"key/{key}") for key in route.function.kms_keys),
    ]
    if any(isinstance(sink, AwsSqsSink | AwsS3Sink) for sink in route.sinks):
        writes = [*writes, *named]
    else:
        reads = [*reads, *named]
    if reads:
        policy.allow("kms", "Decrypt", reads)
    if writes:
        policy.allow("kms", "Decrypt GenerateDataKey", writes)
