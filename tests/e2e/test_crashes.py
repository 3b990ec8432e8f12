"""Crashes in mid-drain, counted at the DAGs' tasks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace.model import counters
from tests.e2e.rig import PATIENCE, SHORT_HOLD, SMALL_EVENTS, assert_once, assert_once_in_order
from tests.waiting import eventually

pytestmark = pytest.mark.slow


def test_kill_9_of_the_function_loses_and_repeats_nothing(rig):
    kinesis = rig.route("kill_kinesis", "kinesis", "mwaa", shards=2, **SMALL_EVENTS, **SHORT_HOLD)
    kafka = rig.route("kill_kafka", "kafka", "url", wake=True, **SHORT_HOLD)
    sqs = rig.route("kill_sqs", "sqs", "url", max_event_bytes=3000, **SHORT_HOLD)
    plans = [(kinesis, 100, 3), (kafka, 60, 3), (sqs, 60, 1)]

    def crash_and_drain(route, count, kills):
        route.send(count, keys=8)
        for _ in range(kills):
            route.kill_between_sends()
        route.wait_until_drained()
        route.two_sweeps()

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda plan: crash_and_drain(*plan), plans))

    assert_once_in_order(rig.seen(kinesis.name), kinesis.sent)
    assert_once_in_order(rig.seen(kafka.name), kafka.sent)
    assert_once(rig.seen(sqs.name), sqs.sent)
    for route, _, kills in plans:
        assert route.function.outcomes["Runtime.ExitError"] >= kills
        assert route.metric(counters.READ_BACKS) >= 1


def test_a_restart_of_the_api_server_loses_and_repeats_nothing(rig):
    routes = [rig.route(f"restart_{way}", "kinesis", way, **SMALL_EVENTS) for way in ("url", "mwaa")]
    for route in routes:
        route.send(100, keys=8)
    eventually(lambda: all(rig.event_count(route.name) for route in routes), PATIENCE, pause=0.01)
    rig.airflow.kill(rig.airflow.api_server)
    left = [len(route.sent) - route.acknowledged for route in routes]
    rig.airflow.restart(rig.airflow.api_server)
    assert all(left)
    for route in routes:
        route.wait_until_drained()
        route.two_sweeps()
        assert_once_in_order(rig.seen(route.name), route.sent)
        assert route.metric(counters.FAILED) > 0
        assert route.metric(counters.DEAD_LETTERS) == 0
