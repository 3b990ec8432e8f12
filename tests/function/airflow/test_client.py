"""Finding Airflow's version, and logging in."""

import json

import pytest

from headrace.testing import kinesis_event
from tests.function.routes import (
    ASSET_NAME,
    ASSET_SINK,
    DONE,
    KINESIS,
    MWAA,
    URL,
    both_airflows,
    failed,
    in_asset,
)


@both_airflows
@pytest.mark.parametrize("way", [MWAA, f'{MWAA}\nauth = "web_login"', URL])
def test_the_version_of_airflow_is_found_by_itself(world, deploy, way):
    assert deploy(KINESIS, ASSET_SINK, way)(kinesis_event([1])) == DONE
    assert in_asset(world) == [1]


@pytest.mark.parametrize("world", [2], indirect=True)
@pytest.mark.parametrize("way", [MWAA, URL])
def test_a_warm_function_follows_an_upgrade_of_airflow(world, deploy, way):
    function = deploy(KINESIS, ASSET_SINK, way)
    function(kinesis_event([1]))
    world.airflow.major = 3
    world.airflow.add_asset(ASSET_NAME)
    function(kinesis_event([2], start=1))
    world.clock.sleep(60)
    assert (function(kinesis_event([2], start=1)), in_asset(world)) == (DONE, [1, 2])


@pytest.mark.parametrize(
    ("secret", "cause"),
    [("hunter2", 'must be JSON with "username"'), ('{"username": "u", "password": "hunter2"}', "401 to the login")],
)
def test_a_wrong_secret_is_named_and_not_shown(world, deploy, secret, cause):
    world.secret = secret
    assert failed(deploy(KINESIS, ASSET_SINK, URL)(kinesis_event([1]))) == [0]
    assert json.dumps(cause)[1:-1] in str(world.log)
    assert "hunter2" not in str(world.log)


def test_a_token_in_the_secret_is_used_as_it_is(world, deploy):
    world.secret = json.dumps({"token": world.airflow.issue_token()})
    assert deploy(KINESIS, ASSET_SINK, URL)(kinesis_event([1])) == DONE
    assert world.called("POST /auth/token") == []


def test_an_expired_token_is_renewed(world, deploy):
    """Reported in apache/airflow#51213."""
    function = deploy(KINESIS, ASSET_SINK, URL)
    assert function(kinesis_event([1])) == DONE
    world.clock.sleep(25 * 3600)
    assert function(kinesis_event([2], start=1)) == DONE
    assert in_asset(world) == [1, 2]
    assert len(world.called("POST /auth/token")) == 2
