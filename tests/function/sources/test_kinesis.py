"""The Kinesis source."""

from datetime import UTC, datetime

import pytest

from headrace.testing import Message, kinesis_event
from tests.function.aggregates import aggregate
from tests.function.routes import (
    ASSET,
    ASSET_NAME,
    DONE,
    KINESIS,
    QUEUE,
    QUEUE_NAME,
    body_is,
    failed,
    in_queue,
)
from tests.function.sources.payloads import payloads


def test_kinesis_has_the_watchers_payload(world, deploy):
    deploy(KINESIS, ASSET)(kinesis_event([Message(b"\xff raw", key="k0", timestamp=1798184882.173)], start=1))
    item = {
        "ShardId": "shardId-000000000000",
        "SequenceNumber": "49" + "0" * 53 + "1",
        "PartitionKey": "k0",
        "ApproximateArrivalTimestamp": "2026-12-25T07:48:02.173000+00:00",
        "Data": "/yByYXc=",
    }
    assert payloads(world) == [{"status": "success", "message_batch": [item]}]


def test_an_aggregate_is_unpacked_with_its_inner_keys(world, deploy):
    deploy(KINESIS, ASSET)(kinesis_event([aggregate(b"1", b"2")]))
    items = payloads(world)[0]["message_batch"]
    assert [(item["PartitionKey"], item["Data"], item["Index"]) for item in items] == [
        ("k0", "MQ==", 0),
        ("k1", "Mg==", 1),
    ]


def test_records_that_share_a_sequence_number_all_arrive(world, deploy):
    function, event = deploy(KINESIS, QUEUE), {"Records": [kinesis_event([n])["Records"][0] for n in (1, 2)]}
    assert [function(event), function(event)] == [DONE, DONE]
    assert in_queue(world) == [1, 2]


def test_a_record_without_a_partition_key_arrives(world, deploy):
    event = kinesis_event([1])
    del event["Records"][0]["kinesis"]["partitionKey"]
    assert deploy(KINESIS, QUEUE, 'group_by = "key"')(event) == DONE
    assert world.sqs.messages[QUEUE_NAME][0]["MessageGroupId"] == "oura-sink"


@pytest.mark.parametrize("timestamp", [0, 1_767_225_600, 1_767_225_600.001, 1_767_225_659.999, 1_767_225_600.123456])
def test_a_kinesis_item_spells_its_time_as_the_watcher_does(world, deploy, timestamp):
    deploy(KINESIS, ASSET)(kinesis_event([Message(1, timestamp=timestamp)]))
    ((item,),) = (extra["payload"]["message_batch"] for extra in world.airflow.extras(ASSET_NAME))
    assert item["ApproximateArrivalTimestamp"] == datetime.fromtimestamp(timestamp, UTC).isoformat()


def test_a_retry_resumes_inside_an_aggregate(world, deploy):
    """Reported in kcl-akka-stream#3."""
    function = deploy(KINESIS, QUEUE)
    event = kinesis_event([aggregate(b"1", b"2", b"3")])
    world.sqs.fails = body_is(2)
    assert failed(function(event)) == [0]
    world.sqs.fails = body_is(None)
    world.clock.sleep(3600)
    assert function(event) == DONE
    assert in_queue(world) == [1, 2, 3]
