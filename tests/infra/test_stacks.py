import json
import re
from pathlib import Path

import pytest

from headrace.model import counters
from headrace.route import load_route
from headrace_cdk.mappings import mapping_settings
from tests.infra.iam import allows_lambda
from tests.infra.support import (
    ACCOUNT,
    CLUSTER,
    KINESIS,
    MAPPING,
    MSK,
    OWN_KAFKA,
    QUEUE,
    REGION,
    ROOT,
    SECRET,
    synthesise,
    write_route,
)

pytestmark = pytest.mark.slow

BUCKET = f"headrace-{ACCOUNT}-{REGION}"
TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:headrace-alarms"
ALARM = "AWS::CloudWatch::Alarm"
HOLDS_RECORDS = ("AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::SQS::Queue", "AWS::Kinesis::Stream")
ROUTES = Path(__file__).parent / "routes"


def logins(mapping):
    return {(entry["Type"], entry["URI"]) for entry in mapping.get("SourceAccessConfigurations", [])}


def test_the_state_is_recoverable_private_and_never_expires(catalogue):
    state = catalogue.stacks["headrace-state"]
    table, bucket = state.one("AWS::DynamoDB::Table"), state.one("AWS::S3::Bucket")
    assert table["KeySchema"] == [{"AttributeName": "pk", "KeyType": "HASH"}]
    assert table["TimeToLiveSpecification"] == {"AttributeName": "expires_at", "Enabled": True}
    assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert table["DeletionProtectionEnabled"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert not any("ExpirationInDays" in rule for rule in bucket["LifecycleConfiguration"]["Rules"])
    (tls,) = state.one("AWS::S3::BucketPolicy")["PolicyDocument"]["Statement"]
    assert (tls["Effect"], tls["Condition"]) == ("Deny", {"Bool": {"aws:SecureTransport": "false"}})


def test_whatever_holds_records_outlives_its_stack(catalogue):
    kept = [r for stack in catalogue.stacks.values() for kind in HOLDS_RECORDS for r in stack.raw(kind).values()]
    assert len(kept) == 8
    assert all(r["DeletionPolicy"].startswith("Retain") and r["UpdateReplacePolicy"] == "Retain" for r in kept)


def test_a_resource_without_create_is_left_alone(catalogue):
    kinds = {resource["Type"] for resource in catalogue.route("kinesis-existing").resources.values()}
    assert not [kind for kind in kinds if kind.split("::")[1] in ("SQS", "Kinesis", "S3", "KMS")]


def test_a_route_waits_for_the_state_and_for_the_route_that_creates_its_source(catalogue):
    assert catalogue.dependencies["headrace-route-sqs-chained"] >= {"headrace-state", "headrace-route-kinesis-created"}


def test_the_kinesis_mapping_loses_nothing(catalogue):
    assert catalogue.route("kinesis-existing").one(MAPPING) == {
        "EventSourceArn": f"arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/blocks",
        "FunctionName": "headrace-kinesis-existing",
        "BatchSize": mapping_settings(load_route(ROUTES / "kinesis-existing.toml"))[0]["BatchSize"],
        "StartingPosition": "AT_TIMESTAMP",
        "StartingPositionTimestamp": 1_767_225_600,
        "ParallelizationFactor": 1,
        "MaximumRetryAttempts": -1,
        "MaximumRecordAgeInSeconds": -1,
        "BisectBatchOnFunctionError": True,
        "FunctionResponseTypes": ["ReportBatchItemFailures"],
        "DestinationConfig": {"OnFailure": {"Destination": f"arn:aws:s3:::{BUCKET}"}},
    }


def test_two_calls_at_a_time_is_the_mappings_limit_and_not_reserved_concurrency(catalogue):
    """DataBiosphere/azul 3708"""
    stack = catalogue.route("sqs-created")
    mapping = stack.one(MAPPING)
    assert mapping["ScalingConfig"] == {"MaximumConcurrency": 2}
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert "ReservedConcurrentExecutions" not in stack.one("AWS::Lambda::Function")


def test_a_fifo_mapping_keeps_to_lambdas_limits(catalogue):
    mapping = catalogue.route("sqs-chained").one(MAPPING)
    assert (mapping["BatchSize"], mapping.get("MaximumBatchingWindowInSeconds")) == (10, None)


def test_msk_has_a_mapping_and_a_group_for_each_topic_and_no_setting_that_needs_pollers(catalogue):
    mappings = catalogue.route("msk-iam").all(MAPPING)
    groups = {m["Topics"][0]: m["AmazonManagedKafkaEventSourceConfig"]["ConsumerGroupId"] for m in mappings}
    assert groups == {"payments": "headrace-msk-iam-payments", "refunds": "headrace-msk-iam-refunds"}
    allowed = {"EventSourceArn", "FunctionName", "BatchSize", "StartingPosition", "Topics"}
    assert all(mapping.keys() == allowed | {"AmazonManagedKafkaEventSourceConfig"} for mapping in mappings)


def test_self_managed_kafka_has_its_network_secrets_and_partial_responses(catalogue):
    mapping = catalogue.route("kafka-own").one(MAPPING)
    assert mapping["SelfManagedEventSource"]["Endpoints"] == {
        "KafkaBootstrapServers": ["b1.internal:9092", "b2.internal:9092"]
    }
    assert mapping["SelfManagedKafkaEventSourceConfig"] == {"ConsumerGroupId": "airflow-clicks"}
    assert logins(mapping) == {
        ("SASL_SCRAM_256_AUTH", SECRET),
        ("SERVER_ROOT_CA_CERTIFICATE", SECRET.replace("kafka", "root-ca")),
        ("VPC_SUBNET", "subnet:subnet-0123456789abcdef0"),
        ("VPC_SECURITY_GROUP", "security_group:sg-0123456789abcdef0"),
    }
    assert mapping["ProvisionedPollerConfig"] == {"MinimumPollers": 1, "MaximumPollers": 4}
    assert (mapping["FunctionResponseTypes"], mapping["MaximumRetryAttempts"]) == (["ReportBatchItemFailures"], -1)
    assert not {"DestinationConfig", "EventSourceArn", "FilterCriteria"} & mapping.keys()


def test_each_kafka_login(tmp_path):
    cases = {
        "msk-scram": (MSK | {"secret": SECRET}, {("SASL_SCRAM_512_AUTH", SECRET)}),
        "msk-mtls": (MSK | {"auth": "mtls", "secret": SECRET}, {("CLIENT_CERTIFICATE_TLS_AUTH", SECRET)}),
        "msk-none": (MSK | {"auth": "none"}, set()),
        "own-plain": (OWN_KAFKA | {"auth": "plain"}, {("BASIC_AUTH", SECRET)}),
    }
    for name, (source, _) in cases.items():
        write_route(tmp_path / "routes", name, source)
    stacks = synthesise(tmp_path / "routes", tmp_path / "out")
    for name, (_, expected) in cases.items():
        stack = stacks.route(name)
        assert logins(stack.one(MAPPING)) == expected
        assert allows_lambda(stack.statements, "secretsmanager:GetSecretValue", SECRET) == bool(expected)
        assert allows_lambda(stack.statements, "ec2:CreateNetworkInterface", "*") == name.startswith("msk")
        assert not allows_lambda(stack.statements, "kafka-cluster:Connect", CLUSTER)


def test_every_mapping_waits_for_the_policy_that_lambda_tries_it_with(catalogue):
    for stack in (stack for name, stack in catalogue.stacks.items() if name != "headrace-state"):
        (policy,) = stack.raw("AWS::IAM::Policy")
        assert {policy in mapping["DependsOn"] for mapping in stack.raw(MAPPING).values()} == {True}


def test_created_resources_outlast_an_outage(catalogue):
    orders, uploads = catalogue.route("kinesis-created"), catalogue.route("sqs-created")
    assert orders.one("AWS::Kinesis::Stream")["RetentionPeriodHours"] == 7 * 24
    queues = {queue["QueueName"]: queue for stack in (orders, uploads) for queue in stack.all("AWS::SQS::Queue")}
    assert {queue["MessageRetentionPeriod"] for queue in queues.values()} == {14 * 86400}
    assert queues["paid.fifo"]["ContentBasedDeduplication"]
    assert queues["paid-dlq.fifo"]["FifoQueue"]
    assert "FifoQueue" not in queues["uploads"]
    for name, dead_letters in (("uploads", "uploads-dlq"), ("paid.fifo", "paid-dlq.fifo")):
        redrive = queues[name]["RedrivePolicy"]
        assert redrive["deadLetterTargetArn"].endswith(f":{dead_letters}")
        assert queues[name]["VisibilityTimeout"] * (redrive["maxReceiveCount"] - 1) > 6 * 3600


def test_the_function_its_logs_and_its_sweep(catalogue):
    stack = catalogue.route("sqs-created")
    function, sweep = stack.one("AWS::Lambda::Function"), stack.one("AWS::Events::Rule")
    assert (function["Architectures"], "TracingConfig" in function) == (["arm64"], False)
    assert function["VpcConfig"]["SecurityGroupIds"] == ["sg-0123456789abcdef0"]
    assert function["Environment"]["Variables"] == {
        "HEADRACE_ROUTE": "route/sqs-created.toml",
        "HEADRACE_TABLE": "headrace-checkpoints",
        "HEADRACE_BUCKET": BUCKET,
    }
    assert stack.one("AWS::Logs::LogGroup")["RetentionInDays"] == 30
    assert sweep["ScheduleExpression"] == "rate(1 minute)"
    assert json.loads(sweep["Targets"][0]["Input"]) == {"headrace": "sweep"}


def test_the_settings_reach_the_stacks(tmp_path):
    write_route(tmp_path / "routes")
    settings = {"deployment": "staging", "tracing": "true", "log_retention_days": 7, "source_age_minutes": 2}
    stacks = synthesise(tmp_path / "routes", tmp_path / "out", python="3.13", **settings).stacks
    assert stacks.keys() == {"staging-state", "staging-route-route"}
    stack = stacks["staging-route-route"]
    function = stack.one("AWS::Lambda::Function")
    assert (function["TracingConfig"], function["Runtime"]) == ({"Mode": "Active"}, "python3.13")
    assert stack.one("AWS::Logs::LogGroup")["RetentionInDays"] == 7
    assert [a["Threshold"] for a in stack.all(ALARM) if a["AlarmName"] == "staging-route-source-age"] == [120_000]


def test_alarms_watch_what_the_function_writes_and_reach_the_topic(catalogue):
    alarms = {alarm["MetricName"]: alarm for alarm in catalogue.route("kinesis-created").all(ALARM)}
    ours = {name: alarm for name, alarm in alarms.items() if alarm["Namespace"] == counters.NAMESPACE}
    assert ours.keys() == {
        "RecordsFailed",
        "DeadLetters",
        "FailureObjects",
        "StoppedLanes",
        "EventsWithoutRun",
        "OversizedRecords",
        "LongestWait",
        "MappingsStopped",
        "MappingsFailing",
        "UnfinishedSweeps",
    }
    assert alarms.keys() - ours.keys() == {
        "IteratorAge",
        "Errors",
        "Throttles",
        "AsyncEventsReceived",
        "IncomingLogEvents",
        "DestinationDeliveryFailures",
        "ApproximateNumberOfMessagesVisible",
    }
    for alarm in ours.values():
        assert {d["Name"]: d["Value"] for d in alarm["Dimensions"]} == {
            "service": "headrace",
            "route": "kinesis_created",
        }
    assert {tuple(alarm["AlarmActions"]) for alarm in alarms.values()} == {(TOPIC,)}
    # A metric of ours has no past at an upgrade, so its absence must not count.
    heartbeats = {name for name, alarm in alarms.items() if alarm["TreatMissingData"] != "notBreaching"}
    assert heartbeats == {"AsyncEventsReceived", "IncomingLogEvents"}
    state = catalogue.stacks["headrace-state"]
    statements = state.one("AWS::SNS::TopicPolicy")["PolicyDocument"]["Statement"]
    assert [s["Principal"] for s in statements if s["Effect"] == "Allow"] == [{"Service": "cloudwatch.amazonaws.com"}]
    assert state.one("AWS::SNS::Subscription")["Endpoint"] == "oncall@example.com"


@pytest.mark.parametrize(
    ("route", "metric"), [("sqs-chained", "ApproximateAgeOfOldestMessage"), ("msk-iam", "OffsetLag")]
)
def test_every_source_has_an_age_alarm(catalogue, route, metric):
    alarms = catalogue.route(route).all(ALARM)
    assert [alarm["MetricName"] for alarm in alarms if alarm["AlarmName"].endswith("source-age")] == [metric]


def test_the_runbook_has_an_entry_for_each_alarm(catalogue, tmp_path):
    in_vpc = {"subnet_ids": ["subnet-0123456789abcdef0"], "security_group_ids": ["sg-0123456789abcdef0"]}
    foreign = {"type": "Kinesis", "stream_arn": f"arn:aws:kinesis:{REGION}:444455556666:stream/theirs"}
    write_route(tmp_path / "routes", "own", function=in_vpc)
    write_route(tmp_path / "routes", "foreign", foreign, function=in_vpc)
    more = synthesise(tmp_path / "routes", tmp_path / "out")
    assert "AWS/Kinesis" not in {alarm["Namespace"] for alarm in more.route("foreign").all(ALARM)}
    stacks = [*catalogue.stacks.values(), more.route("own")]
    descriptions = [alarm["AlarmDescription"] for stack in stacks for alarm in stack.all(ALARM)]
    named = {re.search(r"See (\S+) in", description)[1] for description in descriptions}
    assert named == set(re.findall(r"^### `(.+)`$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE))


def test_one_dashboard_shows_every_route(catalogue):
    body = json.loads(catalogue.stacks["headrace-state"].one("AWS::CloudWatch::Dashboard")["DashboardBody"])
    graphs = {w["properties"]["title"]: w["properties"]["metrics"] for w in body["widgets"] if w["type"] == "metric"}
    assert all(graphs.values())
    assert {line[-1]["label"] for line in graphs["Delivered"]} == {path.stem for path in ROUTES.glob("*.toml")}
    assert len({(widget["x"], widget["y"]) for widget in body["widgets"]}) == len(body["widgets"])


def test_adding_a_route_a_topic_or_a_sink_replaces_nothing(tmp_path):
    """aws/aws-cdk 26416"""
    routes, created = tmp_path / "routes", QUEUE | {"create": True}
    write_route(routes, "payments", MSK | {"topics": ["a"]})
    write_route(routes, "orders", KINESIS | {"create": True}, created)
    before = synthesise(routes, tmp_path / "before")
    write_route(routes, "payments", MSK | {"topics": ["b", "a"]})
    write_route(routes, "orders", KINESIS | {"create": True}, [created | {"name": "new", "queue_name": "new"}, created])
    write_route(routes, "another")
    after = synthesise(routes, tmp_path / "after")
    for name, stack in before.stacks.items():
        assert stack.resources.keys() <= after.stacks[name].resources.keys()
        for kind in (MAPPING, *HOLDS_RECORDS):
            assert stack.raw(kind).items() <= after.stacks[name].raw(kind).items()
    assert len(after.route("payments").raw(MAPPING)) == 2


def test_another_consumer_group_makes_another_mapping(tmp_path):
    for group in ("old", "new"):
        write_route(tmp_path / "routes", group, MSK | {"group_id": group})
    stacks = synthesise(tmp_path / "routes", tmp_path / "out")
    assert stacks.route("old").raw(MAPPING).keys().isdisjoint(stacks.route("new").raw(MAPPING))


def test_the_logical_ids_are_those_of_every_earlier_release(catalogue):
    """A changed id replaces the resource in every deployment."""
    kinds = (MAPPING, "AWS::Lambda::Function", *HOLDS_RECORDS)
    names = ("headrace-state", "headrace-route-kinesis-created", "headrace-route-msk-iam")
    assert {id for name in names for kind in kinds for id in catalogue.stacks[name].raw(kind)} == {
        "RouteBucketacmearchive1C55EC85",
        "RouteDeadLetterQueuepaidfifo2158A8A1",
        "RouteFunctionLambda5D945DE6",
        "RouteMapping9EFE039D",
        "RouteMappingpayments0F96F406",
        "RouteMappingrefunds3D3AB485",
        "RouteQueuepaidfifo6C20F4E5",
        "RouteStreamorders088242C2",
        "StateBucket77825682",
        "StateTable962DE04C",
    }
