"""The smoke run against the stand-in, so that its code has run before it meets an account."""

import os
import platform
from contextlib import ExitStack
from functools import partial

import pytest

from headrace_cli.local.airflow import Airflow
from headrace_cli.local.airflow_install import DEFAULT_VERSION
from headrace_cli.local.aws import ACCOUNT, REGION
from headrace_cli.local.broker import Broker
from headrace_cli.local.emulator import Emulator
from headrace_cli.local.loopback import Server
from headrace_cli.operations.account import Account
from tests.infra.project import Project
from tests.smoke import msk, rehearsal
from tests.smoke.claims import DIFFERS, ERROR, NOT_TRIED
from tests.smoke.run import run
from tests.smoke.site import Site

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1800)]

NOT_EMULATED = [
    "A working mapping says so",
    "Lambda refuses a second mapping of a consumer group",
    "A mapping whose function fails says so",
]
USERS_DAG = "dags/users_own.py"


@pytest.fixture
def parts():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize(("version", "arn"), [(DEFAULT_VERSION, rehearsal.CLUSTER), ("2.11.2", None)], ids=["3", "2"])
def test_the_smoke_run_settles_every_claim_and_leaves_only_what_was_there(tmp_path, monkeypatch, parts, version, arn):
    (dags := tmp_path / "dags").mkdir()
    emulator, broker = parts.enter_context(Emulator(tmp_path)), parts.enter_context(Broker())
    airflow = parts.enter_context(Airflow(tmp_path / "airflow", dags, version=version))
    front = parts.enter_context(rehearsal.PrivateMwaa(tmp_path / "mwaa", airflow.api, ["analytics"]))
    s3, cluster = emulator.client("s3"), rehearsal.Msk(broker)
    s3.create_bucket(Bucket=rehearsal.DAG_BUCKET)
    s3.put_bucket_versioning(Bucket=rehearsal.DAG_BUCKET, VersioningConfiguration={"Status": "Enabled"})
    s3.put_object(Bucket=rehearsal.DAG_BUCKET, Key=USERS_DAG, Body=b"")
    parts.enter_context(rehearsal.syncing_dags(s3, dags))
    msk_api = Server(cluster.api)
    parts.callback(msk_api.stop)
    monkeypatch.setattr(msk, "AdminClient", lambda config: cluster)
    monkeypatch.setattr(msk, "Producer", cluster.producer)
    for name in [name for name in os.environ if name.startswith(("AWS_", "CDK_"))]:
        monkeypatch.delenv(name)
    endpoints = {"AWS_ENDPOINT_URL_MWAA": front.url, "AWS_ENDPOINT_URL_KAFKA": f"http://{msk_api.address}"}
    for name, value in (emulator.environment | endpoints | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    account, architecture = Account(None, None), "arm64" if platform.machine() == "aarch64" else "x86_64"
    project = Project(tmp_path / "project", "rehearsal", dict(os.environ), account, architecture=architecture)
    project.cdk("bootstrap", f"aws://{ACCOUNT}/{REGION}", "--app=")
    site = Site(account, project, "analytics", arn, True, patience_seconds=90, pause_seconds=0.5)
    site.on_deployed = partial(rehearsal.connect, site, emulator, broker, front, parts)

    claims = run(site)

    assert claims.having(ERROR, NOT_TRIED) == []
    assert claims.having(DIFFERS) == (NOT_EMULATED if arn else [])
    assert cluster.topics == {"users-own"}
    assert len(cluster.deleted_groups) == len(cluster.deleted_topics)
    assert airflow.api.listing("/dags", "dags", **{"exclude_stale" if version >= "3" else "only_active": False}) == []
    versions = s3.list_object_versions(Bucket=rehearsal.DAG_BUCKET)
    assert [entry["Key"] for entry in versions["Versions"] + versions.get("DeleteMarkers", [])] == [USERS_DAG]
    assert emulator.client("lambda").list_functions()["Functions"] == []
    assert emulator.client("lambda").list_event_source_mappings()["EventSourceMappings"] == []
    assert emulator.client("sqs").list_queues().get("QueueUrls", []) == []
    assert emulator.client("dynamodb").list_tables()["TableNames"] == []
