"""Failures that people who do this job have reported in public, each named for its report."""

import json

import pytest

from headrace.model.errors import BatchIncomplete
from headrace.testing import Message, kafka_event, kinesis_event, sqs_event
from tests.fakes.airflow_fronts import http_response, mwaa_error
from tests.fakes.errors import aws_error, timed_out
from tests.function.aggregates import aggregate
from tests.function.routes import (
    ASSET,
    ASSET_NAME,
    ASSET_SINK,
    DAG_RUN,
    DONE,
    KAFKA,
    KINESIS,
    POST_EVENT,
    POST_RUN,
    PROVISIONED,
    QUEUE,
    SQS,
    SQS_FIFO,
    URL,
    body_is,
    both_airflows,
    failed,
    in_asset,
    in_events,
    in_queue,
    in_runs,
)


def test_airflow_31795_offsets_after_a_refusal_stay_unacknowledged(world, deploy):
    function = deploy(KAFKA, PROVISIONED, ASSET)
    world.fail(POST_EVENT, mwaa_error(400), when=lambda call: call.request["Body"]["extra"]["payload"] == "11")
    assert failed(function(kafka_event([10, 11, 12], start=10))) == [11, 12]
    assert in_asset(world) == [10]
    assert function(kafka_event([10, 11, 12], start=10)) == DONE
    assert in_asset(world) == [10, 11, 12]


def test_airflow_51213_an_expired_token_is_renewed(world, deploy):
    function = deploy(KINESIS, ASSET_SINK, URL)
    assert function(kinesis_event([1])) == DONE
    world.clock.sleep(25 * 3600)
    assert function(kinesis_event([2], start=1)) == DONE
    assert in_asset(world) == [1, 2]
    assert len(world.called("POST /auth/token")) == 2


def test_airflow_66476_one_queue_feeds_many_assets(world, deploy):
    sinks = [
        f'{ASSET.replace(ASSET_NAME, table)}\nname = "{table}"\nwhere = "data.table == \'{table}\'"'
        for table in ("orders", "users")
    ]
    world.airflow.add_asset("orders")
    world.airflow.add_asset("users")
    function = deploy(SQS, *sinks)
    event = sqs_event([{"table": "orders"}, {"table": "users"}, {"table": "tmp"}])
    world.fail(POST_EVENT, mwaa_error(403), when=lambda call: "users" in str(call.request))
    assert failed(function(event)) == [1]
    assert world.counts["RecordsUnmatched"] == 1
    assert function(event) == DONE
    assert in_events(world, "orders") == [[{"table": "orders"}]]
    assert in_events(world, "users") == [[{"table": "users"}]]


def test_airflow_55956_a_run_for_each_record_has_a_repeatable_id(world, deploy):
    function = deploy(KINESIS, DAG_RUN, 'per = "record"')
    assert function(kinesis_event([1, 2, 3, 4])) == DONE
    assert in_runs(world) == [[1], [2], [3], [4]]
    ids = [run["dag_run_id"] for run in world.airflow.runs]
    world.dynamodb.items.clear()
    assert function(kinesis_event([1, 2, 3, 4])) == DONE
    assert [run["dag_run_id"] for run in world.airflow.runs] == ids


@both_airflows
def test_airflow_53615_the_asset_is_matched_exactly_and_looked_up_again(world, deploy):
    for number in range(150):
        world.airflow.add_asset(f"orders_{number}")
    world.airflow.add_asset("orders")
    function = deploy(KINESIS, ASSET.replace(ASSET_NAME, "orders"))
    assert function(kinesis_event([1])) == DONE
    world.airflow.add_asset("orders")
    assert function(kinesis_event([2], start=1)) == DONE
    assert in_asset(world, "orders") == [1, 2]
    assert len(world.airflow.events) == 2


@both_airflows
def test_airflow_28486_records_with_one_timestamp_make_two_runs(world, deploy):
    function = deploy(KINESIS, DAG_RUN, 'per = "record"')
    assert function(kinesis_event([1, 2])) == DONE
    assert function(kinesis_event([1])) == DONE
    assert in_runs(world) == [[1], [2]]


@both_airflows
@pytest.mark.parametrize("checkpoint_survives", [True, False])
def test_iggy_3716_a_run_counts_only_for_the_records_in_its_receipt(world, deploy, checkpoint_survives):
    function = deploy(KAFKA, PROVISIONED, DAG_RUN)
    world.fail(POST_RUN, timed_out(), stored=True)
    world.fail("GET /dags/consumer/dagRuns", timed_out(), times=-1)
    assert failed(function(kafka_event(range(5)))) == [0, 1, 2, 3, 4]
    world.heal()
    world.clock.sleep(60)
    if not checkpoint_survives:
        world.dynamodb.items.clear()
    assert function(kafka_event(range(8))) == DONE
    assert in_runs(world) == [[0, 1, 2, 3, 4], [5, 6, 7]]


def test_airflow_47035_throttling_and_a_timeout_repeat_nothing(world, deploy):
    def over_ten_a_second(_call):
        now = world.clock.now()
        allowed[:] = [time for time in allowed if time > now - 1]
        if len(allowed) < 10:
            allowed.append(now)
            return False
        return True

    allowed = []
    world.fail(POST_EVENT, aws_error("ThrottlingException", 429), times=-1, when=over_ten_a_second)
    world.fail(POST_EVENT, timed_out(), stored=True, when=lambda call: len(world.airflow.events) == 40)
    function, event = deploy(KAFKA, ASSET), kafka_event(range(100))
    for _ in range(5):
        try:
            function(event)
        except BatchIncomplete:
            continue
    assert in_asset(world) == list(range(100))
    assert world.counts["Throttles"] > 0
    assert world.counts["UnknownOutcomes"] == 1
    assert world.dead_letters() == []


def test_airflow_70385_values_that_airflow_cannot_carry_are_dead_letters(world, deploy):
    module = "def step(message):\n    return {'v': [float('nan'), '\\ud800', 2**64, 'good'][message.offset()]}"
    function = deploy(KAFKA, 'apply_function = "steps.step"', ASSET, module=module)
    assert function(kafka_event("abcd")) == DONE
    reasons = [letter["reason"] for letter in sorted(world.dead_letters(), key=lambda letter: letter["position"])]
    assert [word in reason for word, reason in zip(["NaN", "surrogate", "64 bits"], reasons, strict=True)] == [True] * 3
    assert in_asset(world) == [{"v": "good"}]


def test_powertools_java_1820_nothing_is_sent_past_a_failed_record(world, deploy):
    function = deploy(KINESIS, QUEUE)
    world.sqs.fails = body_is(2)
    assert failed(function(kinesis_event([1, 2, 3], start=1))) == [2]
    assert in_queue(world) == [1]


def test_powertools_python_2981_only_the_failed_group_comes_again(world, deploy):
    function = deploy(SQS_FIFO, QUEUE, 'group_by = "key"')
    event = sqs_event([Message(name, key=name[0]) for name in ("A1", "B1", "A2", "B2")], queue="queue.fifo")
    world.sqs.fails = body_is("A1")
    assert failed(function(event)) == [0, 2]
    world.sqs.fails = body_is(None)
    assert function({"Records": event["Records"][::2]}) == DONE
    assert in_queue(world) == ["B1", "B2", "A1", "A2"]


def test_powertools_python_4759_without_time_nothing_is_sent_or_acknowledged(world, deploy):
    assert failed(deploy(SQS, ASSET)(sqs_event([1, 2]), seconds_left=0)) == [0, 1]
    assert [call.name for call in world.calls] == ["sqs.get_queue_attributes"]  # To report how long they will wait.


def test_kcl_akka_stream_3_a_retry_resumes_inside_an_aggregate(world, deploy):
    function = deploy(KINESIS, QUEUE)
    event = kinesis_event([aggregate(b"1", b"2", b"3")])
    world.sqs.fails = body_is(2)
    assert failed(function(event)) == [0]
    world.sqs.fails = body_is(None)
    world.clock.sleep(3600)
    assert function(event) == DONE
    assert in_queue(world) == [1, 2, 3]


def test_vector_4675_a_failed_entry_in_a_200_is_not_overtaken(world, deploy):
    function = deploy(KINESIS, QUEUE, 'group_by = "key"')
    event = kinesis_event([Message(name, key=name[0]) for name in ("A1", "A2", "B1")])
    world.sqs.fails = body_is("A1")
    assert failed(function(event)) == [0]
    assert in_queue(world) == ["B1"]
    world.sqs.fails = body_is(None)
    world.clock.sleep(3600)
    assert function(event) == DONE
    assert in_queue(world) == ["B1", "A1", "A2"]


def test_vector_19711_a_long_403_makes_no_dead_letter(world, deploy):
    function = deploy(KINESIS, ASSET_SINK, URL)
    world.fail(POST_EVENT, http_response(403), times=-1)
    for _ in range(10):
        assert failed(function(kinesis_event([1, 2]))) == [0]
        world.clock.sleep(60)
    world.heal()
    assert function(kinesis_event([1, 2])) == DONE
    assert (in_asset(world), world.dead_letters()) == ([1, 2], [])


def test_vector_19711_a_bad_record_waits_for_the_bucket(world, deploy):
    function, event = deploy(SQS_FIFO, ASSET), sqs_event([0, 1, "bad", 3, 4], queue="queue.fifo")
    world.fail(POST_EVENT, mwaa_error(422), times=-1, when=lambda call: '"bad"' in json.dumps(call.request))
    world.fail("s3.put_object", aws_error("ServiceUnavailable", 503))
    assert failed(function(event)) == [2, 3, 4]
    assert in_asset(world) == [0, 1]
    assert function(event) == DONE
    assert in_asset(world) == [0, 1, 3, 4]
    assert [letter["event"]["Records"][0]["body"] for letter in world.dead_letters()] == ["bad"]
