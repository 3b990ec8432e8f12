import pytest

from tests.infra.iam import allows_lambda
from tests.infra.support import CLUSTER, MAPPING, MSK, OWN_KAFKA, SECRET, synthesise, write_route

pytestmark = pytest.mark.slow


def logins(mapping):
    return {(entry["Type"], entry["URI"]) for entry in mapping.get("SourceAccessConfigurations", [])}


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


def test_each_login_reaches_the_mapping_and_gets_only_its_own_grants(tmp_path):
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


def test_another_consumer_group_makes_another_mapping(tmp_path):
    for group in ("old", "new"):
        write_route(tmp_path / "routes", group, MSK | {"group_id": group})
    stacks = synthesise(tmp_path / "routes", tmp_path / "out")
    assert stacks.route("old").raw(MAPPING).keys().isdisjoint(stacks.route("new").raw(MAPPING))
