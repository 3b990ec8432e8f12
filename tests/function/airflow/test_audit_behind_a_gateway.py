"""The pause check and the audit, where something in front of Airflow keeps answers to itself."""

import pytest

from headrace.model.services import HttpResponse
from headrace.testing import kinesis_event
from tests.function.routes import ASSET_NAME, ASSET_SINK, DONE, KINESIS, SWEEP, URL, failed
from tests.function.sweeps import at_tasks, on_airflow, strand, sweeps


def with_its_own_404(world):
    """As nginx's proxy_intercept_errors."""
    request = world.web_server.request

    def intercept(**call):
        reply = request(**call)
        return HttpResponse(404, b"<html>Not here</html>", {}) if reply.status == 404 else reply

    world.web_server.request = intercept


@on_airflow("2.11", "3.3", "3.4")
def test_neither_needs_the_version(world, airflow, deploy):
    world.fail("GET /version", HttpResponse(403, b"<html>Forbidden</html>", {}), times=-1)
    airflow.add_consumer(ASSET_NAME, "other")
    function = deploy(KINESIS, ASSET_SINK, URL)
    strand(world, function)
    sweeps(world, function, 2)
    assert (function(SWEEP)["unfinished"], at_tasks(world)) == ({}, [0, 1, 2])
    airflow.dags["other"]["is_paused"] = True
    assert failed(function(kinesis_event([3], start=3))) == ([3] if airflow.minor == 4 else [])


@on_airflow("2.11", "3.0")
def test_a_proxys_404_is_an_empty_queue_where_airflow_answers_so(world, airflow, deploy):
    with_its_own_404(world)
    function = deploy(KINESIS, ASSET_SINK, URL)
    strand(world, function)
    sweeps(world, function)
    assert at_tasks(world) == [0, 1, 2]


@on_airflow("3.4")
def test_a_proxys_404_never_makes_a_queued_event_look_missed(world, airflow, deploy):
    function = deploy(KINESIS, ASSET_SINK, URL)
    airflow.habits["consumer"].busy = True
    function(kinesis_event([1]))
    world.fail("GET /assets/1/queuedEvents", HttpResponse(404, b"<html>Not here</html>", {}), times=-1)
    sweeps(world, function, 5)
    assert len(airflow.events) == 1


@pytest.mark.parametrize("body", [b'{"detail": "Forbidden"}', b"<html>Forbidden</html>"])
def test_deliver_needs_no_right_to_read_the_consumer(world, deploy, body):
    world.fail("GET /dags/consumer", HttpResponse(403, body, {}), times=-1)
    assert deploy(KINESIS, ASSET_SINK, URL, 'when_paused = "deliver"')(kinesis_event([1])) == DONE
