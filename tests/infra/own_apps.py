"""Apps of a user's own that hand CDK objects to HeadraceRoute. Each returns what it made, by name."""

import aws_cdk as cdk

from headrace_cdk import HeadraceRoute, HeadraceState
from tests.infra.support import MSK, OWN_KAFKA, SQS, write_route


def objects_of_another_stack(stack, folder):
    other = cdk.Stack(stack.node.root, "Shared")
    keys = read, write, state_key = [cdk.aws_kms.Key(other, name) for name in ("Read", "Write", "State")]
    stream = cdk.aws_kinesis.Stream(other, "Stream", encryption_key=read)
    queue = cdk.aws_sqs.Queue(other, "Queue", fifo=True, encryption_master_key=write)
    bucket = cdk.aws_s3.Bucket(other, "Bucket")
    sinks = [{"type": "AwsSqs", "name": "queue"}, {"type": "AwsS3", "name": "files", "prefix": "a*/"}]
    file = write_route(folder, source={"type": "Kinesis"}, sink=sinks)
    state = HeadraceState(other, "Headrace", encryption_key=state_key)
    HeadraceRoute(stack, "Route", file=file, source=stream, sinks={"queue": queue, "files": bucket}, state=state)
    return {"file": file, "other": other, "keys": keys, "stream": stream, "queue": queue, "bucket": bucket}


def queue_of_the_same_stack(stack, folder):
    state = HeadraceState(cdk.Stack(stack.node.root, "Shared"), "Headrace")
    queue = cdk.aws_sqs.Queue(stack, "Queue", fifo=True, visibility_timeout=cdk.Duration.minutes(3))
    file = write_route(folder, source=SQS | {"create": True})
    HeadraceRoute(stack, "Route", file=file, source=queue, state=state)
    return {"file": file}


def serverless_cluster(stack, folder):
    cluster = cdk.aws_msk.CfnServerlessCluster(
        stack,
        "Cluster",
        cluster_name="main",
        client_authentication={"sasl": {"iam": {"enabled": True}}},
        vpc_configs=[{"subnetIds": ["subnet-0123456789abcdef0"]}],
    )
    file = write_route(folder, source=MSK | {"cluster_arn": None})
    HeadraceRoute(stack, "Route", file=file, source=cluster)
    return {"file": file}


def brokers_in_a_vpc(stack, folder):
    file = write_route(folder, source=OWN_KAFKA | {"secret": None})
    route = HeadraceRoute(stack, "Route", file=file, vpc=(vpc := cdk.aws_ec2.Vpc(stack, "Vpc")))
    route.connections.allow_to(cdk.aws_ec2.SecurityGroup(stack, "Brokers", vpc=vpc), cdk.aws_ec2.Port.tcp(9092))
    return {"file": file}
