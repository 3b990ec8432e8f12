"""Each kind of route runs for real, and every AWS call that it makes is put to its synthesised policy."""

import json
from pathlib import Path

import pytest

from headrace.testing import kafka_event, kinesis_event, sqs_event
from tests.formats import chains
from tests.infra.iam import FROM_CODE, allows, allows_lambda
from tests.infra.recorded_calls import RecordedFunction
from tests.infra.support import ACCOUNT, CLUSTER, REGION, as_list

pytestmark = pytest.mark.slow

DONE = {"batchItemFailures": []}
BUCKET = f"arn:aws:s3:::headrace-{ACCOUNT}-{REGION}"
TABLE = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/headrace-checkpoints"
LARGE = {"text": "x" * 4_100_000}
STATE = {"dynamodb:UpdateItem", "dynamodb:PutItem", "s3:ListBucket"}
REPLAYING = {"s3:PutObject", "s3:GetObject", "s3:DeleteObject"}


def pointer(key):
    return ["software.amazon.payloadoffloading.PayloadS3Pointer", {"s3BucketName": "acme-payloads", "s3Key": key}]


def kinesis_created(function):
    assert function(kinesis_event([{"id": 1}, LARGE])) == DONE
    failed = {
        "requestContext": {"functionArn": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:{function.name}"},
        "payload": json.dumps(kinesis_event([{"id": 3}], start=5)),
    }
    function.world.s3.objects[function.bucket, "aws/lambda/mapping/shard/object"] = json.dumps(failed).encode()
    return STATE | REPLAYING | {"airflow:InvokeRestApi", "sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:SendMessage"}


def kinesis_existing(function):
    for slot in range(10):  # old blocks are deleted every few batches
        block = chains.event("apply", chains.point(slot), {"text": "x" * 300_000})
        assert function(kinesis_event([block], start=slot)) == DONE
    return STATE | REPLAYING | {"dynamodb:GetItem", "sqs:SendMessage"}


def sqs_created(function):
    function.world.s3.objects["acme-payloads", "there"] = b'{"id": 1}'
    assert function(sqs_event([pointer("there"), pointer("late"), *range(30)], queue="uploads")) == DONE
    function.world.s3.objects["acme-payloads", "late"] = b'{"id": 2}'  # so that its dead letter can be replayed
    again = sqs_event([{"id": 3}], queue="uploads", start=50)
    again["Records"][0]["attributes"]["ApproximateReceiveCount"] = "2"
    assert function(again, seconds_left=0) != DONE
    return REPLAYING | {"airflow:CreateWebLoginToken", "dynamodb:BatchGetItem", "sqs:ChangeMessageVisibility"}


def sqs_chained(function):
    assert function(sqs_event([{"id": 1}, LARGE], queue="paid.fifo")) == DONE
    return {"secretsmanager:GetSecretValue", "s3:PutObject"}


def msk_iam(function):
    function(kafka_event([b"\x03\x00" + bytes(16) + b"\x0e", b"not avro"], topic="payments"))
    return STATE | {"glue:GetSchemaVersion", "airflow:InvokeRestApi", "s3:PutObject", "s3:GetObject"}


def kafka_own(function):
    assert function(kafka_event([b"\x00\x00\x00\x00\x01\x0e", b"not avro"], topic="clicks")) == DONE
    return STATE | {"secretsmanager:GetSecretValue", "sqs:SendMessage", "s3:PutObject"}


@pytest.mark.parametrize("scenario", [kinesis_created, kinesis_existing, sqs_created, sqs_chained, msk_iam, kafka_own])
def test_the_policy_allows_every_call_of_the_function(catalogue, monkeypatch, scenario):
    (file,) = (Path(__file__).parent / "routes").glob(f"{scenario.__name__.replace('_', '[_-]')}.toml")
    stack = catalogue.route(scenario.__name__.replace("_", "-"))
    function = RecordedFunction(stack, file, monkeypatch, airflow_role="User" if scenario is sqs_created else "Op")
    function.world.airflow.add_asset("orders")
    function.world.airflow.add_dag("load")
    expected = scenario(function)
    assert function({"headrace": "sweep"})["unfinished"] == {}
    function({"headrace": "replay"})
    assert function.unknown == []
    assert {request.action for request in function.requests} >= expected
    statements = stack.statements
    assert [r for r in function.requests if not allows(statements, r.action, r.resource, r.context)] == []


@pytest.mark.parametrize(
    ("action", "resource", "keys"),
    [
        ("dynamodb:PutItem", TABLE, ["lane#another#main#shard"]),
        ("dynamodb:BatchGetItem", TABLE, ["lane#kinesis_created#main#shard", "held#another#chain"]),
        ("dynamodb:DeleteItem", TABLE, ["lane#kinesis_created#main#shard"]),
        ("dynamodb:Scan", TABLE, []),
        ("s3:GetObject", f"{BUCKET}/dead-letters/another/id.json", []),
        ("s3:PutObject", f"{BUCKET}/held/another/block", []),
        ("s3:DeleteObject", f"{BUCKET}/large/kinesis_created/queue/id", []),
        ("s3:PutObject", "arn:aws:s3:::acme-archive/elsewhere/id", []),
        ("sqs:ReceiveMessage", f"arn:aws:sqs:{REGION}:{ACCOUNT}:paid.fifo", []),
        ("kinesis:PutRecord", f"arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/orders", []),
        ("airflow:InvokeRestApi", f"arn:aws:airflow:{REGION}:{ACCOUNT}:role/analytics/Admin", []),
        ("airflow:CreateWebLoginToken", f"arn:aws:airflow:{REGION}:{ACCOUNT}:role/analytics/Op", []),
    ],
)
def test_a_route_may_not_touch_what_is_not_its_own(catalogue, action, resource, keys):
    context = FROM_CODE | {"dynamodb:LeadingKeys": keys}
    assert not allows(catalogue.route("kinesis-created").statements, action, resource, context)


def test_no_action_is_granted_by_wildcard_or_managed_policy(catalogue):
    for stack in (stack for name, stack in catalogue.stacks.items() if name != "headrace-state"):
        actions = [a for s in stack.statements if s["Effect"] == "Allow" for a in as_list(s["Action"])]
        assert [action for action in actions if "*" in action] == []
        assert "ManagedPolicyArns" not in stack.one("AWS::IAM::Role")


TOPIC, GROUP = (CLUSTER.replace(":cluster/", f":{kind}/") for kind in ("topic", "group"))
INTERFACES = "CreateNetworkInterface DescribeNetworkInterfaces DeleteNetworkInterface DescribeSubnets"


@pytest.mark.parametrize(
    ("route", "service", "actions", "resource"),
    [
        (
            "kinesis-existing",
            "kinesis",
            "DescribeStream DescribeStreamSummary GetRecords GetShardIterator ListShards",
            f"arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/blocks",
        ),
        ("kinesis-existing", "s3", "PutObject", f"{BUCKET}/aws/lambda/uuid/shard/object"),
        ("kinesis-existing", "s3", "ListBucket", BUCKET),
        (
            "kinesis-existing",
            "kms",
            "Decrypt GenerateDataKey",
            f"arn:aws:kms:{REGION}:{ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab",
        ),
        (
            "sqs-chained",
            "sqs",
            "ReceiveMessage DeleteMessage GetQueueAttributes",
            f"arn:aws:sqs:{REGION}:{ACCOUNT}:paid.fifo",
        ),
        ("sqs-created", "ec2", f"{INTERFACES} AssignPrivateIpAddresses UnassignPrivateIpAddresses", "*"),
        ("sqs-created", "s3", "ListBucket", "arn:aws:s3:::acme-payloads"),
        ("kafka-own", "ec2", f"{INTERFACES} DescribeVpcs DescribeSecurityGroups", "*"),
        (
            "kafka-own",
            "secretsmanager",
            "GetSecretValue",
            f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:root-ca-AbCdEf",
        ),
        ("msk-iam", "kafka", "DescribeCluster DescribeClusterV2 GetBootstrapBrokers", CLUSTER),
        ("msk-iam", "kafka-cluster", "Connect DescribeClusterDynamicConfiguration", CLUSTER),
        ("msk-iam", "kafka-cluster", "DescribeTopic ReadData", f"{TOPIC}/refunds"),
        ("msk-iam", "kafka-cluster", "DescribeGroup AlterGroup", f"{GROUP}/headrace-msk-iam-refunds"),
    ],
)
def test_the_policy_has_what_aws_needs_on_the_functions_behalf(catalogue, route, service, actions, resource):
    statements = catalogue.route(route).statements
    assert [
        action for action in actions.split() if not allows_lambda(statements, f"{service}:{action}", resource)
    ] == []


def test_the_pollers_rights_go_no_further(catalogue):
    statements = catalogue.route("msk-iam").statements
    assert not allows_lambda(statements, "kafka-cluster:ReadData", f"{TOPIC}/salaries")
    assert not allows_lambda(statements, "kafka-cluster:AlterGroup", f"{GROUP}/another")
    assert not allows(statements, "ec2:DeleteNetworkInterface", "*")
