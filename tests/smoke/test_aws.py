"""The smoke run on a real account. See "Smoke test" in docs/deploy.md."""

import os
import secrets

import pytest

from headrace_cli.operations.account import Account
from tests.infra.project import Project
from tests.smoke.claims import DIFFERS, ERROR
from tests.smoke.run import run
from tests.smoke.site import Site

# Every wait has its own end, and a timeout of the whole would cut the clean-up short.
pytestmark = [pytest.mark.optin, pytest.mark.timeout(0)]


@pytest.mark.skipif(
    "HEADRACE_SMOKE_ACCOUNT" not in os.environ, reason="set HEADRACE_SMOKE_ACCOUNT to your account's id"
)
def test_aws_behaves_as_headrace_expects(tmp_path, capsys):
    account = Account(None, None)
    found = account("sts").get_caller_identity()["Account"]
    assert found == os.environ["HEADRACE_SMOKE_ACCOUNT"], "the credentials are for another account"
    environment = dict(os.environ) | {"AWS_REGION": account.region}
    site = Site(
        account,
        Project(tmp_path, f"headrace-smoke-{secrets.token_hex(3)}", environment, account),
        mwaa_environment=os.environ.get("HEADRACE_SMOKE_MWAA"),
        cluster_arn=os.environ.get("HEADRACE_SMOKE_MSK"),
        may_throttle=os.environ.get("HEADRACE_SMOKE_THROTTLE") == "1",
    )
    with capsys.disabled():
        claims = run(site)
    assert claims.having(DIFFERS, ERROR) == []
