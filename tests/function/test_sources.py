import base64
import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from headrace.model.errors import BatchIncomplete, UnknownEvent
from headrace.testing import Message, kafka_event, kinesis_event, sqs_event
from tests.fakes.errors import refused
from tests.function.aggregates import aggregate
from tests.function.routes import (
    ASSET,
    ASSET_NAME,
    DONE,
    KAFKA,
    KINESIS,
    POST_EVENT,
    PROVISIONED,
    QUEUE,
    QUEUE_NAME,
    SQS,
    SQS_FIFO,
    in_asset,
    in_queue,
)

PUBLIC_EVENTS = sorted((Path(__file__).parents[3] / "shared" / "events").glob("*/*.json"))


def payloads(world):
    return [extra["payload"] for extra in world.airflow.extras(ASSET_NAME)]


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


def test_sqs_has_the_watchers_payload(world, deploy):
    deploy(SQS, ASSET)(sqs_event(['{"i": 0}']))
    item = {
        "MessageId": "00000000-0000-4000-8000-000000000000",
        "ReceiptHandle": "receipt-0",
        "MD5OfBody": "39e6c3345cb6c0d889ee4729a7444bd8",
        "Body": '{"i": 0}',
    }
    assert payloads(world) == [{"status": "success", "message_batch": [item]}]


def test_a_decoded_message_keeps_its_ids_and_gains_its_index_and_attributes(world, deploy):
    deploy(SQS_FIFO, 'decode = ["lines"]', ASSET)(sqs_event([Message("a\nb", "g", {"h": "v"})], queue="queue.fifo"))
    assert payloads(world)[0]["message_batch"][1] == {
        "MessageId": "00000000-0000-4000-8000-000000000000",
        "ReceiptHandle": "receipt-0",
        "MD5OfBody": hashlib.md5(b"b").hexdigest(),
        "Body": "b",
        "Index": 1,
        "Attributes": {"MessageGroupId": "g"},
        "MessageAttributes": {"h": {"DataType": "String", "StringValue": "v"}},
    }


def test_kafka_gives_an_event_for_each_value_and_drops_tombstones(world, deploy):
    assert deploy(KAFKA, ASSET)(kafka_event(['{"i": 0}', None, "Köln"])) == DONE
    assert payloads(world) == ['{"i": 0}', "Köln"]
    assert world.counts["RecordsFiltered"] == 1


@pytest.mark.parametrize(
    ("batch", "expected"),
    [("false", [{"i": 0}, True]), ("true", [{"status": "success", "message_batch": [{"i": 0}, True]}])],
)
def test_kafka_gives_the_functions_result(world, deploy, batch, expected):
    module = "import json\ndef step(message):\n    return json.loads(message.value())"
    function = deploy(KAFKA, 'apply_function = "steps.step"', ASSET, f"batch = {batch}", module=module)
    assert function(kafka_event([{"i": 0}, False, True])) == DONE
    assert payloads(world) == expected


def test_kafka_raises_where_lambda_would_ignore_the_list(world, deploy):
    world.fail("GET /version", refused(), times=-1)
    with pytest.raises(BatchIncomplete):
        deploy(KAFKA, ASSET)(kafka_event([1]))
    answer = deploy(KAFKA, PROVISIONED, ASSET)(kafka_event([1], start=7))
    assert answer == {"batchItemFailures": [{"itemIdentifier": {"partition": "topic-0", "offset": 7}}]}


def test_a_self_managed_cluster_keeps_its_checkpoints_when_its_brokers_change(world, deploy):
    records, function = kafka_event([1])["records"], deploy(KAFKA, ASSET)
    for brokers in ("a:9092", "b:9092,a:9092"):
        assert function({"eventSource": "SelfManagedKafka", "bootstrapServers": brokers, "records": records}) == DONE
    assert in_asset(world) == [1]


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


def test_a_message_that_a_batch_holds_twice_arrives_once(world, deploy):
    assert deploy(SQS, ASSET)({"Records": sqs_event([1])["Records"] * 2}) == DONE
    assert in_asset(world) == [1]


def test_an_undecodable_record_is_a_dead_letter_before_the_next_arrives(world, deploy):
    assert deploy(KAFKA, ASSET)(event := kafka_event([1, b"\xff\xfe", 3])) == DONE
    assert in_asset(world) == [1, 3]
    writes = [call.name for call in world.calls if call.name in (POST_EVENT, "s3.put_object")]
    assert writes == [POST_EVENT, "s3.put_object", POST_EVENT]
    (letter,) = world.dead_letters()
    assert letter["event"]["records"] == {"topic-0": [event["records"]["topic-0"][1]]}
    assert (letter["sink"], "not UTF-8" in letter["reason"]) == ("main", True)


def test_broken_base64_is_a_dead_letter(world, deploy):
    event = kinesis_event([1, 2])
    event["Records"][0]["kinesis"]["data"] = "not base64!"
    assert deploy(KINESIS, ASSET)(event) == DONE
    assert (in_asset(world), len(world.dead_letters())) == ([2], 1)


@pytest.mark.parametrize("source", [KINESIS, SQS, KAFKA])
@pytest.mark.parametrize(
    "event",
    [None, [], "text", {}, {"headrace": "swep"}, {"Records": [{}]}, {"Records": [{"eventSource": "aws:s3"}]}],
)
def test_an_event_of_an_unknown_kind_raises(deploy, source, event):
    with pytest.raises(UnknownEvent):
        deploy(source, ASSET)(event)


def test_an_event_from_another_source_raises(deploy):
    with pytest.raises(UnknownEvent, match="not a batch from Kinesis"):
        deploy(KINESIS, ASSET)(sqs_event([1]))


def test_an_empty_batch_makes_no_call(world, deploy):
    assert deploy(KINESIS, ASSET)({"Records": []}) == DONE
    assert world.calls == []


@pytest.mark.parametrize("path", PUBLIC_EVENTS, ids=lambda path: path.name)
def test_aws_sample_events_arrive_byte_for_byte(world, deploy, path):
    event = json.loads(path.read_text())
    first = event.get("Records", [{}])[0]
    if "records" in event:
        source, sent = KAFKA, [base64.b64decode(one["value"]) for part in event["records"].values() for one in part]
    elif "kinesis" in first:
        source, sent = KINESIS, [base64.b64decode(one["kinesis"]["data"]) for one in event["Records"]]
    elif "body" in first:
        source, sent = SQS, [one["body"].encode() for one in event["Records"]]
    else:
        source, sent = SQS, None
    function = deploy(source, '[sink]\ntype = "AwsS3"\nbucket = "out"')
    if sent is None:
        with pytest.raises(UnknownEvent):
            function(event)
        return
    assert function(event) == DONE
    stored = sorted(world.s3.under("out").values())
    if sent[0].startswith(b"\xf3\x89\x9a\xc2"):
        assert len(stored) > 1
        assert all(len(data) == 26 and data in sent[0] for data in stored)
    else:
        assert stored == sorted(sent)


@pytest.mark.parametrize("timestamp", [0, 1_767_225_600, 1_767_225_600.001, 1_767_225_659.999, 1_767_225_600.123456])
def test_a_kinesis_item_spells_its_time_as_the_watcher_does(world, deploy, timestamp):
    deploy(KINESIS, ASSET)(kinesis_event([Message(1, timestamp=timestamp)]))
    ((item,),) = (extra["payload"]["message_batch"] for extra in world.airflow.extras(ASSET_NAME))
    assert item["ApproximateArrivalTimestamp"] == datetime.fromtimestamp(timestamp, UTC).isoformat()
