"""What the function needs in order to list its mappings."""

import pytest

from tests.infra.support import new_app, write_route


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
