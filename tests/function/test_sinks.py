import base64
import json

import pytest

from headrace.testing import Message, kafka_event, kinesis_event, sqs_event
from tests.fakes.airflow_fronts import mwaa_error
from tests.fakes.errors import timed_out
from tests.fakes.world import BUCKET
from tests.function.routes import (
    ASSET,
    ASSET_NAME,
    ASSET_SINK,
    DAG_RUN,
    DONE,
    KAFKA,
    KINESIS,
    MWAA,
    POST_EVENT,
    POST_RUN,
    QUEUE,
    QUEUE_NAME,
    SQS,
    URL,
    body_is,
    both_airflows,
    failed,
    in_asset,
    in_queue,
    in_runs,
    values_in,
)

OURA_SINK = """
[sink]
type = "AwsSqs"
region = "us-west-2"
queue_url = "https://sqs.us-west-2.amazonaws.com/123456789012/out.fifo"
group_id = "my_group"
"""


def attributes(entry):
    return {name: value["StringValue"] for name, value in entry["MessageAttributes"].items()}


def batch_sizes(world):
    return [len(call.request["Entries"]) for call in world.called("sqs.send_message_batch")]


def test_ouras_sink_table_works_and_equal_bodies_are_not_deduplicated(world, deploy):
    assert deploy(KINESIS, OURA_SINK)(kinesis_event([1, 1])) == DONE
    entries = world.sqs.messages[QUEUE_NAME]
    assert [(entry["MessageBody"], entry["MessageGroupId"]) for entry in entries] == [("1", "my_group")] * 2
    assert all(entry["MessageDeduplicationId"] == attributes(entry)["headrace.id"] for entry in entries)


@pytest.mark.parametrize(
    ("data", "form", "body", "encoding"),
    [
        (b'{ "n": 1.10000000000000000001 }', "json", '{ "n": 1.10000000000000000001 }', None),
        (b'\xef\xbb\xbf{"a":1}', "json", '{"a":1}', None),
        ('{"a":"\uffff"}'.encode(), "json", '{"a":"\\uffff"}', None),
        ("Köln\0".encode(), "json", '"Köln\\u0000"', None),
        (b"NaN", "json", '"NaN"', None),
        (b"", "json", '""', None),
        (b"\xff\x00", "json", '"/wA="', "base64"),
        (b"plain text", "text", "plain text", None),
        (b"bell\x07", "text", '"bell\\u0007"', "json"),
        (b"\xff\x00", "text", '"/wA="', "base64"),
    ],
)
def test_the_body_of_a_message(world, deploy, data, form, body, encoding):
    assert deploy(KINESIS, QUEUE, f'format = "{form}"')(kinesis_event([data])) == DONE
    (entry,) = world.sqs.messages[QUEUE_NAME]
    assert (entry["MessageBody"], attributes(entry).get("headrace.encoding")) == (body, encoding)


def test_groups_fall_back_and_are_hashed(world, deploy):
    deploy(KINESIS, QUEUE, 'group_by = "data.g"')(kinesis_event([{"g": "a"}, {"g": 7}, {}, {"g": "a b"}]))
    groups = [entry["MessageGroupId"] for entry in world.sqs.messages[QUEUE_NAME]]
    assert groups[:3] == ["a", "7", "oura-sink"]
    assert len(groups[3]) == 32


def test_strict_groups_share_calls_with_one_entry_each(world, deploy):
    deploy(KINESIS, QUEUE, 'group_by = "key"')(kinesis_event([Message(n, key=f"k{n // 10}") for n in range(200)]))
    assert batch_sizes(world) == [10] * 20
    for call in world.called("sqs.send_message_batch"):
        assert len({entry["MessageGroupId"] for entry in call.request["Entries"]}) == 10


def test_batched_fills_calls_and_counts_reordering(world, deploy):
    function = deploy(KINESIS, QUEUE, 'ordering = "batched"')
    world.sqs.fails = body_is(17)
    assert failed(function(kinesis_event(range(30)))) == [17]
    assert (batch_sizes(world), world.counts["RecordsReordered"]) == ([10, 10], 2)
    world.sqs.fails = body_is(None)
    world.clock.sleep(3600)
    assert function(kinesis_event(range(30))) == DONE
    assert sorted(in_queue(world)) == list(range(30))


def test_a_standard_queue_gets_no_fifo_fields(world, deploy):
    deploy(KINESIS, QUEUE.replace(".fifo", ""))(kinesis_event(range(10)))
    assert batch_sizes(world) == [10]
    assert set(world.sqs.messages["out"][0]) == {"Id", "MessageBody", "MessageAttributes"}


def test_an_unanswered_call_to_a_fifo_queue_is_repeated_under_the_same_ids(world, deploy):
    world.fail("sqs.send_message_batch", timed_out(), stored=True)
    assert deploy(KINESIS, QUEUE)(kinesis_event([1, 2])) == DONE
    assert in_queue(world) == [1, 2]


def test_a_record_above_the_queues_own_limit_goes_by_pointer(world, deploy):
    world.sqs.maximum_size = 256 * 1024
    large = json.dumps("x" * (256 * 1024 - 20))
    assert deploy(KINESIS, QUEUE, 'ordering = "batched"')(kinesis_event([1, large, 3])) == DONE
    first, (kind, pointer), last = in_queue(world)
    assert (first, kind, last) == (1, "software.amazon.payloadoffloading.PayloadS3Pointer", 3)
    assert world.s3.objects[pointer["s3BucketName"], pointer["s3Key"]] == large.encode()
    assert attributes(world.sqs.messages[QUEUE_NAME][1])["ExtendedPayloadSize"] == str(len(large))
    assert world.counts["OversizedRecords"] == 1


@pytest.mark.parametrize(("source", "build"), [(KINESIS, kinesis_event), (SQS, sqs_event)])
def test_events_stay_under_their_limit_and_a_larger_record_travels_alone(world, deploy, source, build):
    values = ["ä" * 100] * 30 + ["x" * 9000] + ["y"] * 30
    assert deploy(source, ASSET, "max_event_bytes = 5000")(build(values)) == DONE
    assert in_asset(world) == values
    sizes = {len(json.dumps(extra)): values_in(extra) for extra in world.airflow.extras(ASSET_NAME)}
    assert [held for size, held in sizes.items() if size > 5000] == [["x" * 9000]]


def test_a_record_above_four_megabytes_goes_to_airflow_by_pointer(world, deploy):
    assert deploy(KINESIS, ASSET)(kinesis_event([b"x" * 3_100_000])) == DONE
    (extra,) = world.airflow.extras(ASSET_NAME)
    _, pointer = json.loads(base64.b64decode(extra["payload"]["message_batch"][0]["Data"]))
    assert extra["headrace"]["large"] == f"s3://{BUCKET}/{pointer['s3Key']}"
    assert world.s3.objects[BUCKET, pointer["s3Key"]] == b"x" * 3_100_000


def test_a_proxys_413_splits_the_event_and_makes_no_dead_letter(world, deploy):
    world.fail(POST_EVENT, mwaa_error(413), times=-1, when=lambda call: len(json.dumps(call.request)) > 3000)
    assert deploy(KINESIS, ASSET)(kinesis_event(range(100))) == DONE
    assert (in_asset(world), world.dead_letters()) == (list(range(100)), [])


@pytest.mark.parametrize("value", ["{'v': 'a\\0'}", "{'__type': 1}", "{'v': Decimal('0.12345678901234567890')}"])
def test_what_a_conf_cannot_hold_is_not_sent(world, deploy, value):
    module = f"from decimal import Decimal\ndef step(message):\n    return {value}"
    assert deploy(KAFKA, 'apply_function = "steps.step"', DAG_RUN, module=module)(kafka_event([1])) == DONE
    assert (world.called(POST_RUN), len(world.dead_letters())) == ([], 1)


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


def test_s3_gets_ouras_blocks_as_cbor_and_other_records_under_their_identity(world, deploy):
    block = {"event": "apply", "point": {"slot": 42, "hash": "ab12"}, "record": {"hex": "820102"}}
    function = deploy(KINESIS, '[sink]\ntype = "AwsS3"\nbucket = "out"\nprefix = "mainnet/"')
    assert function(kinesis_event([block, "same", "same"])) == DONE
    objects = world.s3.under("out", "mainnet/")
    assert objects.pop("mainnet/42.ab12") == b"\x82\x01\x02"
    assert list(objects.values()) == [b"same", b"same"]


@pytest.mark.parametrize("world", [2], indirect=True)
@pytest.mark.parametrize("sink", [ASSET, DAG_RUN], ids=["asset", "run"])
def test_a_full_event_stays_under_the_size_at_which_airflow_2_fails(world, deploy, sink):
    values = [f"{number:04}" + "x" * 10_000 for number in range(150)]
    assert deploy(KINESIS, sink)(kinesis_event(values)) == DONE
    assert in_asset(world) + [value for run in in_runs(world) for value in run] == values
