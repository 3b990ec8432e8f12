"""What the function needs in order to list its mappings."""

import re

import pytest

from headrace_cdk.bundling.libraries import CALLED_SERVICES
from tests.infra.support import ROOT, new_app, write_route


def test_a_bundle_keeps_the_model_of_every_service_that_the_function_calls():
    code = "".join(path.read_text() for path in (ROOT / "functions").rglob("*.py"))
    assert {"lambda"} < set(re.findall(r'aws\("([\w-]+)"', code)) <= CALLED_SERVICES


@pytest.mark.slow
@pytest.mark.parametrize("adds_wildcard", [False, True])
def test_its_wildcard_excuses_no_other(tmp_path, adds_wildcard):
    from aws_cdk import Stack, aws_iam
    from cdk_nag import AwsSolutionsChecks

    from headrace_cdk import HeadraceRoute

    app = new_app(tmp_path / "out")
    route = HeadraceRoute(Stack(app, "Own"), "Orders", file=write_route(tmp_path / "routes"))
    if adds_wildcard:
        route.role.add_to_policy(aws_iam.PolicyStatement(actions=["s3:GetObject"], resources=["*"]))
    app.synth()
    found = {violation.rule_name for violation in AwsSolutionsChecks(app).validate_scope(app).violations}
    assert found == ({"AwsSolutions-IAM5[Resource::*]"} if adds_wildcard else set())
