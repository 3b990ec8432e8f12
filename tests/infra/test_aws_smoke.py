"""The deploy test's routes on a real account. See "Smoke test" in docs/deploy.md."""

import os
import secrets
from functools import cache

import boto3
import pytest

from tests.infra.project import Project

pytestmark = [pytest.mark.optin, pytest.mark.timeout(3600)]


@pytest.mark.skipif(
    "HEADRACE_SMOKE_ACCOUNT" not in os.environ, reason="set HEADRACE_SMOKE_ACCOUNT to your account's id"
)
def test_records_pass_from_kinesis_and_sqs_to_a_fifo_queue(tmp_path):
    session = boto3.Session()
    client = cache(session.client)
    account = client("sts").get_caller_identity()["Account"]
    assert account == os.environ["HEADRACE_SMOKE_ACCOUNT"], "the credentials are for another account"
    environment = dict(os.environ) | {"AWS_REGION": session.region_name}
    project = Project(tmp_path, f"headrace-smoke-{secrets.token_hex(3)}", environment, client)
    project.write_routes()
    try:
        project.deploy()
        project.check_delivery(seconds=600)
    finally:
        project.destroy()
        project.delete_what_is_retained(account, session.region_name)
