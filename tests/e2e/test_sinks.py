"""Each way into Airflow, checked at the task."""

import json

import pytest

from headrace.model import counters
from headrace_cli.local.producers import Outgoing
from tests.e2e.rig import SMALL_EVENTS, assert_once, assert_once_in_order, records_in

pytestmark = pytest.mark.slow

WATCHER_KEYS = {
    "kinesis": {"ShardId", "SequenceNumber", "PartitionKey", "ApproximateArrivalTimestamp", "Data"},
    "sqs": {"MessageId", "ReceiptHandle", "MD5OfBody", "Body"},
}


@pytest.mark.parametrize("source", WATCHER_KEYS)
def test_a_task_gets_the_watchers_payload_through_mwaa_and_a_plain_url(rig, source):
    routes = [rig.route(f"{source}_{way}", source, way) for way in ("mwaa", "url")]
    for route in routes:
        route.send(40, keys=4)
    for route in routes:
        route.wait_until_drained()
        route.two_sweeps()
        assert_once(rig.seen(route.name), route.sent)
        for event in rig.events(route.name):
            assert event["payload"]["status"] == "success"
            assert all(WATCHER_KEYS[source] <= item.keys() for item in event["payload"]["message_batch"])


def test_kafka_makes_an_event_of_each_message_within_mwaas_ten_calls_a_second(rig):
    route = rig.route("kafka_single", "kafka", "mwaa", wake=True)
    route.deliver(30, keys=5)
    route.two_sweeps()
    assert_once_in_order(rig.seen(route.name), route.sent)
    payloads = [event["payload"] for event in rig.events(route.name) if "payload" in event]
    assert sorted(payloads) == sorted(map(json.dumps, route.sent))


def test_kafka_with_batch_makes_few_events(rig):
    route = rig.route("kafka_batch", "kafka", "url", batch=True)
    route.deliver(500, keys=20)
    route.two_sweeps()
    assert_once_in_order(rig.seen(route.name), route.sent)
    assert len(rig.events(route.name)) < 20
    assert_once([record for run in rig.runs(route.name) for record in run["from_helper"]], route.sent)


def test_web_login_passes_by_invoke_rest_api_and_the_task_helper_restores_the_order(rig):
    calls_before = rig.local.mwaa.answers.total()
    route = rig.route("web_login", "kinesis", "web_login", **SMALL_EVENTS)
    route.deliver(120)
    route.two_sweeps()
    assert rig.local.mwaa.answers.total() == calls_before
    assert_once_in_order(rig.seen(route.name), route.sent)
    runs = rig.runs(route.name)
    assert (max(len(run["events"]) for run in runs) > 1) == (rig.version < (3, 4))
    assert [record for run in runs for record in run["from_helper"]] == route.sent


def test_a_batch_starts_one_dag_run(rig):
    route = rig.route("run_per_batch", "kinesis", "mwaa", dag_id="run_per_batch")
    route.deliver(25)
    route.deliver(5)
    rig.wait_for_rest(route.name)
    runs = sorted(rig.runs(route.name), key=lambda run: run["from_helper"][0]["n"])
    assert [records_in(run["conf"]) for run in runs] == [route.sent[:25], route.sent[25:]]
    assert [run["from_helper"] for run in runs] == [route.sent[:25], route.sent[25:]]


def test_a_dag_run_per_record_and_none_again_when_the_checkpoints_are_gone(rig):
    route = rig.route("run_per_record", "kinesis", "url", dag_id="run_per_record", per="record")
    route.deliver(4)
    rig.stop_routes()
    rig.local.emulator.client("dynamodb").delete_table(TableName="headrace")
    rig.local.emulator.create_table("headrace")

    again = rig.route("run_per_record", "kinesis", "url", dag_id="run_per_record", per="record")
    rig.wait(lambda: again.acknowledged == 4)
    rig.wait_for_rest(route.name)
    assert [len(records_in(run["conf"])) for run in rig.runs(route.name)] == [1] * 4
    assert_once(rig.seen(route.name), route.sent)


def test_keys_that_airflow_reserves_never_fail_a_task(rig):
    """They would take the good events of the run with them."""
    (rig.local.folder / "as_json.py").write_text("import json\ndef parse(message): return json.loads(message.value())")
    route = rig.route("reserved_keys", "kafka", "url", wake=True, source_keys={"apply_function": "as_json.parse"})
    odd = [
        {"__type": "datetime", "__var": "soon"},
        {"nested": [{"__classname__": "os.nothing", "__version__": 1, "__data__": {}}]},
    ]
    route.deployment.send([Outgoing(json.dumps(value).encode(), "key") for value in [*odd, {"good": True}]])
    rig.wait(lambda: route.acknowledged == 3)
    route.two_sweeps()
    *carried, last = [event["payload"] for event in rig.events(route.name) if "payload" in event]
    assert last == {"good": True}
    assert all(value in odd for value in carried)
    assert len(carried) + route.metric(counters.DEAD_LETTERS) == len(odd)
