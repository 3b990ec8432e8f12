"""Which changes of a route the stack's rule refuses. test_deploy.py shows the refusal with the CDK's CLI."""

from datetime import UTC, datetime

import pytest

import headrace_cdk
from tests.infra.support import CLUSTER, KINESIS, MSK, OWN_KAFKA, SECRET, new_app, write_route

pytestmark = pytest.mark.slow

OTHER_CLUSTER = {"cluster_arn": CLUSTER.replace("/main/", "/second/")}
BROKERS = OWN_KAFKA | {"bootstrap_servers": ["b1:9092", "b2:9092"]}
SINCE = KINESIS | {"shard_iterator_type": "AT_TIMESTAMP", "timestamp": datetime(2026, 1, 1, tzinfo=UTC)}


def parameters(folder, source):
    from aws_cdk import Stack

    app = new_app(folder / "out")
    headrace_cdk.HeadraceRoute(Stack(app, "Data"), "Route", file=write_route(folder, source=source))
    template = app.synth().get_stack_by_name("Data").template
    tests = [assertion["Assert"] for rule in template["Rules"].values() for assertion in rule["Assertions"]]
    ((parameter, demanded),) = (test["Fn::Equals"] for test in tests if "Fn::Equals" in test)
    assert template["Parameters"][parameter["Ref"]]["Default"] == demanded  # so a first deployment passes
    return {parameter["Ref"]: demanded}


@pytest.mark.parametrize(
    ("source", "change", "refused"),
    [
        (MSK, OTHER_CLUSTER, True),
        (MSK, {"starting_position": "LATEST"}, True),
        (MSK | {"group_id": "g"}, {"topics": ["refunds"]}, True),
        (BROKERS, {"bootstrap_servers": ["b1:9092"]}, True),
        (SINCE, {"timestamp": datetime(2026, 1, 2, tzinfo=UTC)}, True),
        (MSK, OTHER_CLUSTER | {"group_id": "new"}, False),
        (MSK, {"topics": ["refunds", "payments"], "provisioned_pollers": 2, "secret": SECRET}, False),
        (BROKERS, {"bootstrap_servers": ["b2:9092", "b1:9092"]}, False),
        (KINESIS, {"stream_name": "other", "shard_iterator_type": "LATEST"}, False),
    ],
)
def test_a_change_is_refused_if_the_new_mapping_could_not_stand_beside_the_old(tmp_path, source, change, refused):
    deployed, wanted = parameters(tmp_path, source), parameters(tmp_path, source | change)
    assert any(deployed.get(name, value) != value for name, value in wanted.items()) == refused
