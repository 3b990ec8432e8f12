"""Events that a real Airflow stores and gives to no run, counted at the tasks."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from headrace.model import counters
from headrace_cli.local.producers import Outgoing
from tests.e2e.rig import SHORT_HOLD, SMALL_EVENTS, assert_once, assert_once_in_order

pytestmark = [pytest.mark.slow, pytest.mark.audit]

ON_3_4 = pytest.mark.only_on("3.4.0")
SLOW_COMMITS = """
    CREATE TABLE gate (key text);
    INSERT INTO gate VALUES ('{key}');
    CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        WHILE EXISTS (SELECT FROM gate WHERE position(key IN NEW.extra::text) > 0) LOOP
            PERFORM pg_sleep(0.05);
        END LOOP;
        RETURN NEW;
    END $$;
    CREATE TRIGGER slow_commit AFTER INSERT ON asset_event FOR EACH ROW EXECUTE FUNCTION wait_at_gate();
"""


@contextmanager
def paused(rig, *dag_ids):
    for dag_id in dag_ids:
        rig.api.set_paused(dag_id, True)
    yield
    for dag_id in dag_ids:
        rig.api.set_paused(dag_id, False)


def from_helper(rig, dag_id):
    return [record for run in rig.runs(dag_id) for record in run["from_helper"]]


def sweep_until(rig, route, condition, what):
    rig.wait(lambda: route.deployment.sweep() and condition(), what)


def key_on_shard(shard):
    """Of two shards, which split the range of MD5 in the middle."""
    keys = (f"racer-{number}-" for number in range(100))
    return next(key for key in keys if hashlib.md5(key.encode()).digest()[0] >> 7 == shard)


@pytest.mark.only_on("3.3.2")
def test_an_event_that_another_shards_run_passed_over_is_posted_again(rig):
    """PostgreSQL holds one shard's event between its timestamp and its commit, until the other's has a run."""
    route = rig.route("race", "kinesis", "url", shards=2)
    slow, quick = ({"key": key_on_shard(shard), "n": shard} for shard in (0, 1))
    route.sent += [slow, quick]
    rig.postgres.rows(SLOW_COMMITS.format(key=slow["key"]))
    try:
        route.deployment.send([Outgoing(json.dumps(slow).encode(), slow["key"])])
        rig.wait(lambda: rig.postgres.rows("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), "the gate")
        route.deployment.send([Outgoing(json.dumps(quick).encode(), quick["key"])])
        rig.wait(lambda: rig.postgres.rows("SELECT 1 FROM dag_run WHERE dag_id = 'race'"), "the quick event's run")
    finally:
        rig.postgres.rows("DELETE FROM gate; DROP FUNCTION wait_at_gate CASCADE; DROP TABLE gate")
    route.wait_until_drained()
    with rig.tasks_held("race"):
        for _ in range(25):
            route.deliver(1)
    rig.wait_for_rest("race")
    assert slow not in rig.seen("race"), "Airflow passed nothing over, so this test shows nothing"

    route.two_sweeps()
    route.two_sweeps()
    assert_once(rig.seen("race"), route.sent)
    assert (route.metric(counters.REPOSTS), route.metric(counters.EVENTS_WITHOUT_RUN)) == (1, 0)


def test_events_stored_during_a_pause_reach_the_task_once_after_it(rig):
    route = rig.route("slipped", "kinesis", "mwaa", when_paused="deliver")
    with paused(rig, "slipped"):
        for _ in range(3):
            route.deliver(2)
        route.deployment.sweep()
        assert rig.event_count("slipped") == 3
    route.two_sweeps()
    assert_once_in_order(rig.seen("slipped"), route.sent)
    posts = route.metric(counters.REPOSTS), route.metric(counters.WAKE_UPS)
    assert posts == ((3, 0) if rig.version >= (3, 4) else (0, 1))


def test_a_dag_with_catchup_gets_what_came_during_its_pause_by_one_wake_up(rig):
    route = rig.route("catching_up", "kinesis", "mwaa", when_paused="deliver")
    with paused(rig, "catching_up"):
        route.deliver(1)
        route.deliver(1)
    route.two_sweeps()
    assert_once_in_order(rig.seen("catching_up"), route.sent)
    assert (route.metric(counters.REPOSTS), route.metric(counters.WAKE_UPS)) == (0, 1)


@ON_3_4
def test_records_wait_while_the_dag_is_draining(rig):
    route = rig.route("draining", "kinesis", "url")
    with rig.tasks_held("draining"):
        route.deliver(1)
        rig.wait(lambda: rig.runs("draining"), "a task to start")
        rig.api.call("PATCH", "/dags/draining", {"scheduling_state": "draining"})
        route.function.kill()  # Its last look at the DAG goes with it.
        route.assert_held_in_the_source(3)
        assert rig.api.call("GET", "/dags/draining")["scheduling_state"] == "draining"
        rig.api.call("PATCH", "/dags/draining", {"scheduling_state": "active"})
    route.wait_until_drained()
    route.two_sweeps()
    assert_once_in_order(rig.seen("draining"), route.sent)


@ON_3_4
def test_an_event_that_one_of_two_dags_missed_is_named_and_with_repost_reaches_that_one_alone(rig):
    dags = "some_had_it", "some_missed_it"
    route = rig.route("some", "kinesis", "mwaa", when_paused="deliver")
    with paused(rig, "some_missed_it"):
        route.deliver(3)
    route.two_sweeps(*dags)
    assert (rig.event_count("some"), rig.runs("some_missed_it")) == (1, [])
    assert route.metric(counters.EVENTS_WITHOUT_RUN) > 0

    rig.stop_routes()
    rig.route("some", "kinesis", "mwaa", repost=True).two_sweeps(*dags)
    assert rig.event_count("some") == 2
    assert [from_helper(rig, dag_id) for dag_id in dags] == [route.sent, route.sent]


@ON_3_4
def test_kill_9_of_a_sweep_that_posts_events_again_repeats_nothing(rig):
    route = rig.route("killed", "kinesis", "url", when_paused="deliver", **SMALL_EVENTS, **SHORT_HOLD)
    with paused(rig, "killed"):
        route.deliver(12)
    missed = rig.event_count("killed")
    with ThreadPoolExecutor() as pool:
        kill = pool.submit(route.kill_between_sends)
        pool.submit(route.deployment.sweep)
        kill.result()
    assert missed < rig.event_count("killed") < 2 * missed
    sweep_until(rig, route, lambda: rig.event_count("killed") >= 2 * missed, "all events to be posted again")
    route.two_sweeps()
    assert_once(rig.seen("killed"), route.sent)


@ON_3_4
def test_a_missed_event_that_airflow_masks_is_named_and_its_neighbour_is_posted_again(rig):
    (rig.local.folder / "as_json.py").write_text("import json\ndef parse(message): return json.loads(message.value())")
    keys = {"apply_function": "as_json.parse"}
    route = rig.route("masked", "kafka", "mwaa", when_paused="deliver", wake=False, source_keys=keys)
    plain = {"card": "****1234", "rate": 0.1, "large": 1e20, "name": "Zoë", "none": None}
    with paused(rig, "masked"):
        route.deployment.send([Outgoing(json.dumps(value).encode(), "key") for value in ({"token": "ADA"}, plain)])
        rig.wait(lambda: route.acknowledged == 2)
    route.two_sweeps()
    assert [event["payload"] for event in rig.events("masked")] == [plain]
    assert route.metric(counters.EVENTS_WITHOUT_RUN) == 2


def test_an_event_whose_run_is_deleted_after_a_sweep_is_not_posted_again(rig):
    route = rig.route("deleted", "kinesis", "url")
    for _ in range(2):
        route.deliver(1)
        rig.wait_for_rest("deleted")
    route.deployment.sweep()
    rig.api.call("DELETE", f"/dags/deleted/dagRuns/{rig.runs('deleted')[0]['run_id']}", {})  # Airflow 2 wants a body.
    route.two_sweeps()
    assert (rig.event_count("deleted"), route.metric(counters.EVENTS_WITHOUT_RUN)) == (2, 0)


@pytest.mark.only_on("3.3.2", "3.3.2-fab", "3.4.0")
def test_records_wait_while_only_a_partitioned_dag_is_scheduled(rig):
    route = rig.route("partitioned", "kinesis", "mwaa")
    route.assert_held_in_the_source(3)
    assert "only partitioned DAGs" in str(route.function.log.take_problems())


@pytest.mark.only_on("3.3.2", "3.4.0")
def test_a_dag_on_asset_ref_gets_its_events_or_the_alarm_names_them(rig):
    route = rig.route("by_ref", "kinesis", "url", **SHORT_HOLD)
    route.deliver(1)
    rig.wait(lambda: rig.runs("by_ref"), "a run")
    if rig.version >= (3, 4):
        assert_once(rig.seen("by_ref"), route.sent)
    else:
        assert rig.seen("by_ref") == []
        sweep_until(rig, route, lambda: route.metric(counters.EVENTS_WITHOUT_RUN), "the alarm")
    assert rig.event_count("by_ref") == 1


@pytest.mark.only_on("3.3.2")
def test_a_number_that_postgres_would_return_as_a_huge_integer_fails_no_run(rig):
    (rig.local.folder / "as_json.py").write_text("import json\ndef parse(message): return json.loads(message.value())")
    route = rig.route("numbers", "kafka", "url", dag_id="numbers", source_keys={"apply_function": "as_json.parse"})
    route.deployment.send([Outgoing(value, "key") for value in (b'{"n": 1e20}', b'{"n": 1e19}', b'{"n": -9e18}')])
    rig.wait(lambda: route.acknowledged == 3)
    rig.wait_for_rest("numbers")
    assert sorted(record["n"] for record in from_helper(rig, "numbers")) == [-9e18, 1e19]
    assert route.metric(counters.DEAD_LETTERS) == 1
