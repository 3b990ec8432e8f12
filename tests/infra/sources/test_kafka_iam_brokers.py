"""An MSK cluster that is reached by its brokers' names, as from another account or behind a custom domain."""

import pytest

from tests.infra.iam import ALLOWED, NOT_GRANTED, Request, allows, allows_lambda, trusting, verdict
from tests.infra.support import CLUSTER, MAPPING, OWN_KAFKA, SECRET, synthesise, write_route

pytestmark = pytest.mark.slow

FOREIGN = "arn:aws:kafka:eu-west-1:444455556666:{}/shared/0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0-2"
TOPIC, GROUP = (CLUSTER.replace(":cluster/", f":{kind}/") for kind in ("topic", "group"))


@pytest.fixture(scope="module")
def assembly(tmp_path_factory):
    folder = tmp_path_factory.mktemp("brokers")
    write_route(folder / "routes", source=OWN_KAFKA | {"auth": "iam", "secret": None, "root_ca_secret": SECRET})
    return synthesise(folder / "routes", folder / "out")


def test_the_mapping_logs_in_with_the_role_and_no_uri(assembly):
    assert assembly.route("route").one(MAPPING)["SourceAccessConfigurations"] == [
        {"Type": "IAM_AUTH"},
        {"Type": "SERVER_ROOT_CA_CERTIFICATE", "URI": SECRET},
    ]


@pytest.mark.parametrize(
    ("actions", "resource", "granted"),
    [
        ("Connect DescribeClusterDynamicConfiguration", CLUSTER, True),
        ("DescribeTopic ReadData", f"{TOPIC}/payments", True),
        ("DescribeGroup AlterGroup", f"{GROUP}/headrace-route-payments", True),
        ("ReadData", f"{TOPIC}/late-payments", False),
        ("WriteData", f"{TOPIC}/payments", False),
        ("AlterGroup", f"{GROUP}/another", False),
    ],
)
def test_only_the_pollers_may_read_and_only_the_routes_topics(assembly, actions, resource, granted):
    statements = assembly.route("route").statements
    for action in actions.split():
        assert allows_lambda(statements, f"kafka-cluster:{action}", resource) == granted
        assert not allows(statements, f"kafka-cluster:{action}", resource)


def test_a_cluster_of_another_account_needs_its_owners_consent_too(assembly):
    request = Request("kafka-cluster:ReadData", f"{FOREIGN.format('topic')}/payments", from_code=False)
    statements, consent = assembly.route("route").statements, trusting(request.resource, request.action)
    assert [verdict(statements, request, policies) for policies in ([], [consent])] == [NOT_GRANTED, ALLOWED]


def test_cdk_nag_and_cfn_lint_accept_it(assembly):
    from cdk_nag import AwsSolutionsChecks
    from cfnlint.api import ManualArgs, lint

    assert AwsSolutionsChecks(assembly.app).validate_scope(assembly.app).violations == []
    config = ManualArgs(regions=["us-east-1"], ignore_checks=["W3005"])
    assert [str(match) for file in assembly.files for match in lint(file.read_text(), config=config)] == []
