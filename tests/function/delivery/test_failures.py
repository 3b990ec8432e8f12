"""Failures of a sink or of the bucket in the middle of a batch."""

import json

from headrace.model.errors import BatchIncomplete
from headrace.testing import kafka_event, kinesis_event, sqs_event
from tests.fakes.airflow_fronts import http_response, mwaa_error
from tests.fakes.errors import aws_error, timed_out
from tests.function.routes import (
    ASSET,
    ASSET_NAME,
    ASSET_SINK,
    DONE,
    KAFKA,
    KINESIS,
    POST_EVENT,
    QUEUE,
    SQS,
    SQS_FIFO,
    URL,
    body_is,
    failed,
    in_asset,
    in_events,
    in_queue,
)


def test_one_queue_feeds_many_assets(world, deploy):
    """Reported in apache/airflow#66476."""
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


def test_throttling_and_a_timeout_repeat_nothing(world, deploy):
    """Reported in apache/airflow#47035."""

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


def test_nothing_is_sent_past_a_failed_record(world, deploy):
    """Reported in aws-powertools/powertools-lambda-java#1820."""
    function = deploy(KINESIS, QUEUE)
    world.sqs.fails = body_is(2)
    assert failed(function(kinesis_event([1, 2, 3], start=1))) == [2]
    assert in_queue(world) == [1]


def test_without_time_nothing_is_sent_or_acknowledged(world, deploy):
    """Reported in aws-powertools/powertools-lambda-python#4759."""
    assert failed(deploy(SQS, ASSET)(sqs_event([1, 2]), seconds_left=0)) == [0, 1]
    assert [call.name for call in world.calls] == ["sqs.get_queue_attributes"]  # To report how long they will wait.


def test_a_long_403_makes_no_dead_letter(world, deploy):
    """Reported in vectordotdev/vector#19711."""
    function = deploy(KINESIS, ASSET_SINK, URL)
    world.fail(POST_EVENT, http_response(403), times=-1)
    for _ in range(10):
        assert failed(function(kinesis_event([1, 2]))) == [0]
        world.clock.sleep(60)
    world.heal()
    assert function(kinesis_event([1, 2])) == DONE
    assert (in_asset(world), world.dead_letters()) == ([1, 2], [])


def test_a_bad_record_waits_for_the_bucket(world, deploy):
    """Reported in vectordotdev/vector#19711."""
    function, event = deploy(SQS_FIFO, ASSET), sqs_event([0, 1, "bad", 3, 4], queue="queue.fifo")
    world.fail(POST_EVENT, mwaa_error(422), times=-1, when=lambda call: '"bad"' in json.dumps(call.request))
    world.fail("s3.put_object", aws_error("ServiceUnavailable", 503))
    assert failed(function(event)) == [2, 3, 4]
    assert in_asset(world) == [0, 1]
    assert function(event) == DONE
    assert in_asset(world) == [0, 1, 3, 4]
    assert [letter["event"]["Records"][0]["body"] for letter in world.dead_letters()] == ["bad"]
