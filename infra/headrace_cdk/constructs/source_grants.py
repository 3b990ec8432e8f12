"""What Lambda needs to read a source and to join a VPC. It acts under the function's role."""

from aws_cdk import Fn
from aws_cdk import aws_iam as iam

from headrace.route import Route
from headrace.route.model import KafkaSource
from headrace.state.failure_objects import FAILURE_PREFIX
from headrace_cdk.constructs.mapping_listing import grant_mapping_listing
from headrace_cdk.constructs.policy import Policy, literal
from headrace_cdk.constructs.resources import Resources
from headrace_cdk.constructs.state import HeadraceState

_FROM_FUNCTION_CODE = "lambda:SourceFunctionArn"
"""Lambda sets it on the credentials that the function's code gets."""
_INTERFACE_CHANGES = "CreateNetworkInterface DeleteNetworkInterface AssignPrivateIpAddresses UnassignPrivateIpAddresses"


def grant_source(policy: Policy, route: Route, resources: Resources, state: HeadraceState) -> None:
    grant_mapping_listing(policy)
    if resources.stream:
        actions = "DescribeStream DescribeStreamSummary GetRecords GetShardIterator ListShards ListStreams"
        policy.allow("kinesis", actions, [resources.stream.stream_arn])
        _grant_failure_objects(policy, state.bucket_name)
    elif resources.queue:
        actions = "ReceiveMessage DeleteMessage GetQueueAttributes GetQueueUrl ChangeMessageVisibility"
        policy.allow("sqs", actions, [resources.queue.queue_arn])
    elif isinstance(route.source, KafkaSource):
        for secret in filter(None, (route.source.secret, route.source.root_ca_secret)):
            policy.allow_secret(secret)
        if resources.cluster_arn:
            _grant_msk(policy, route.source, route.name, resources.cluster_arn)
        elif route.source.authentication == "iam":
            _grant_unnamed_cluster(policy, route.source, route.name)


def grant_network(policy: Policy) -> None:
    """The actions of AWS's managed policies for Lambda in a VPC and on MSK, kept from the function's own code."""
    policy.allow(
        "ec2",
        f"{_INTERFACE_CHANGES} DescribeNetworkInterfaces DescribeSecurityGroups DescribeSubnets DescribeVpcs",
        ["*"],
        wildcard="Lambda checks its network permissions against all resources. The function's code is denied them.",
    )
    policy.role.add_to_policy(
        iam.PolicyStatement(
            effect=iam.Effect.DENY,
            actions=["ec2:*"],
            resources=["*"],
            conditions={"Null": {_FROM_FUNCTION_CODE: "false"}},
        )
    )


def _grant_failure_objects(policy: Policy, bucket: str) -> None:
    policy.allow(
        "s3",
        "GetObject PutObject DeleteObject",
        [policy.objects(bucket, FAILURE_PREFIX)],
        wildcard="Lambda names failure objects after the mapping's id, which exists only after this policy.",
    )
    policy.allow(
        "s3",
        "PutObject",
        [policy.objects(bucket)],
        wildcard="Lambda's guide grants a failure destination the whole bucket. The function's code is left out.",
        conditions={"Null": {_FROM_FUNCTION_CODE: "true"}},
    )


def _grant_msk(policy: Policy, source: KafkaSource, route_name: str, cluster: str) -> None:
    policy.allow("kafka", "DescribeCluster DescribeClusterV2", [cluster])
    actions = "GetBootstrapBrokers" + (" ListScramSecrets" if source.authentication == "scram" else "")
    policy.allow("kafka", actions, ["*"], wildcard="IAM lists no resource type for GetBootstrapBrokers.")
    if source.authentication != "iam":
        return

    def in_cluster(kind: str, name: str) -> str:
        return f"{Fn.join(f':{kind}/', Fn.split(':cluster/', cluster))}/{literal(name)}"

    topics = [in_cluster("topic", topic) for topic in source.topics]
    groups = [in_cluster("group", source.consumer_group(route_name, topic)) for topic in source.topics]
    policy.allow("kafka-cluster", "Connect DescribeClusterDynamicConfiguration", [cluster])
    policy.allow("kafka-cluster", "DescribeTopic ReadData", topics)
    policy.allow("kafka-cluster", "DescribeGroup AlterGroup", groups)


def _grant_unnamed_cluster(policy: Policy, source: KafkaSource, route_name: str) -> None:
    groups = [source.consumer_group(route_name, topic) for topic in source.topics]
    for actions, resources in (
        ("Connect DescribeClusterDynamicConfiguration", ["cluster/*/*"]),
        ("DescribeTopic ReadData", [f"topic/*/*/{literal(topic)}" for topic in source.topics]),
        ("DescribeGroup AlterGroup", [f"group/*/*/{literal(group)}" for group in groups]),
    ):
        policy.allow(
            "kafka-cluster",
            actions,
            [policy.arn("kafka", resource, account="*", region="*") for resource in resources],
            wildcard="Brokers' names do not tell their cluster's ARN. The function's code is left out.",
            conditions={"Null": {_FROM_FUNCTION_CODE: "true"}},
        )
