"""From the event to the task, against the real scheduler. Every DAG has max_active_runs=1."""

import time

import pytest

from headrace.model import counters
from headrace_cli.local.airflow_install import DEFAULT_VERSION
from headrace_cli.local.errors import StandInError
from tests.e2e.rig import SHORT_HOLD, SMALL_EVENTS, assert_once, assert_once_in_order

pytestmark = pytest.mark.slow


def burst_during_a_run(rig, route, dag_id, count, keys=1):
    with rig.tasks_held(dag_id):
        runs = len(rig.runs(dag_id))
        route.deliver(1)
        rig.wait(lambda: len(rig.runs(dag_id)) > runs, "a task to start")
        route.deliver(count, keys)


def test_one_wake_up_frees_a_stranded_burst_and_then_the_idle_route_posts_nothing(rig):
    route = rig.route("burst", "kinesis", "mwaa", **SMALL_EVENTS)
    burst_during_a_run(rig, route, "burst", 30)
    rig.wait_for_rest("burst")
    stranded = len(rig.seen("burst")) < len(route.sent)
    assert stranded or not (3, 0) <= rig.version < (3, 4), "Airflow stranded nothing, so this test shows nothing"

    route.two_sweeps()
    assert_once_in_order(rig.seen("burst"), route.sent)
    assert route.metric(counters.WAKE_UPS) == stranded

    events = rig.event_count("burst")
    route.two_sweeps()
    assert rig.event_count("burst") == events
    assert route.metric(counters.EVENTS_WITHOUT_RUN) == 0


def test_several_shards_at_once(rig):
    route = rig.route("shards", "kinesis", "url", shards=4, **SMALL_EVENTS)
    route.deliver(200, keys=40)
    route.two_sweeps()
    assert_once_in_order(rig.seen("shards"), route.sent)
    items = [item for event in rig.events("shards") for item in event["payload"]["message_batch"]]
    assert len({item["ShardId"] for item in items}) == 4


@pytest.mark.audit
def test_records_wait_in_the_source_while_the_dag_is_paused(rig):
    route = rig.route("paused", "kinesis", "mwaa")
    route.deliver(1)
    rig.wait_for_rest("paused")
    # The function may trust its last look for ten seconds, and Airflow queues nothing for this event.
    rig.api.set_paused("paused", True)
    route.send(1)
    time.sleep(10)
    route.assert_held_in_the_source(10)

    rig.api.set_paused("paused", False)
    route.wait_until_drained()
    route.two_sweeps()
    # From 3.4 on, the event that slipped through is posted again, behind the others.
    (assert_once if rig.version >= (3, 4) else assert_once_in_order)(rig.seen("paused"), route.sent)


def test_records_wait_in_the_source_while_the_dag_file_is_broken(rig):
    file = rig.airflow.dags / "fragile.py"
    whole = file.read_text()
    file.write_text(f"{whole}\nraise ImportError('a bad deploy')")
    rig.wait(rig.airflow.import_errors, "the import error")
    route = rig.route("fragile", "kinesis", "mwaa")
    route.assert_held_in_the_source(10)

    file.write_text(whole)
    route.wait_until_drained()
    route.two_sweeps()
    assert_once_in_order(rig.seen("fragile"), route.sent)


def test_a_dag_on_two_assets_runs_only_on_records_from_both_and_gets_them_all(rig):
    left, right = (rig.route(name, "kinesis", "mwaa", **SMALL_EVENTS) for name in ("left", "right"))

    def sweep_both():
        for _ in range(2):
            rig.wait_for_rest("both", assets_needed=2)
            left.deployment.sweep()
            right.deployment.sweep()
        rig.wait_for_rest("both", assets_needed=2)

    left.deliver(12)
    sweep_both()
    assert (rig.runs("both"), left.metric(counters.WAKE_UPS)) == ([], 0)

    with rig.tasks_held("both"):
        right.deliver(1)
        rig.wait(lambda: rig.runs("both"), "a task to start")
        left.deliver(12)
        right.deliver(12)
    sweep_both()
    # What came on the right after the condition was met is queued, and waits for the left as the DAG demands.
    assert left.metric(counters.WAKE_UPS) == 0
    if len(rig.seen("both")) < len(left.sent + right.sent):
        assert rig.queued_assets("both") == 1
        left.deliver(1)
        rig.wait_for_rest("both", assets_needed=2)
    assert_once_in_order(rig.seen("both"), left.sent + right.sent)


@pytest.mark.audit
def test_each_of_two_consumers_gets_everything_though_one_was_paused(rig):
    route = rig.route("shared", "kinesis", "mwaa", **SMALL_EVENTS)
    rig.api.set_paused("second_consumer", True)
    if rig.version >= (3, 4):
        route.assert_held_in_the_source(2)
    else:
        burst_during_a_run(rig, route, "first_consumer", 20, keys=2)
        route.two_sweeps("first_consumer")
        assert_once_in_order(rig.seen("first_consumer"), route.sent)
    assert rig.runs("second_consumer") == []

    rig.api.set_paused("second_consumer", False)
    route.wait_until_drained()
    route.two_sweeps("first_consumer", "second_consumer")
    assert_once(rig.seen("first_consumer"), route.sent)
    assert_once(rig.seen("second_consumer"), route.sent)


def test_a_listing_that_fails_while_a_run_is_queued_only_delays_the_sweep_and_a_read_back(rig):
    route = rig.route("listing", "kinesis", "url", **SMALL_EVENTS, **SHORT_HOLD)
    route.deliver(1)
    rig.wait_for_rest("listing")
    (first_run,) = rig.runs("listing")
    with rig.tasks_held("listing"):
        route.deliver(1)
        rig.wait(lambda: len(rig.runs("listing")) == 2, "a task to start")
        # The cleared run stays queued behind the one that is held.
        rig.api.call("POST", f"/dags/listing/dagRuns/{first_run['run_id']}/clear", {"dry_run": False})
        if rig.airflow.version == DEFAULT_VERSION:
            with pytest.raises(StandInError, match="500"):
                rig.api.listing("/assets/events", "asset_events", order_by="-timestamp")
        route.deliver(20)
        route.deployment.sweep()
        route.send(60)
        route.kill_between_sends()
        rig.wait(lambda: route.metric(counters.READ_BACKS), "a read-back")
    route.wait_until_drained()
    route.two_sweeps()
    assert_once_in_order(rig.seen("listing"), route.sent)
