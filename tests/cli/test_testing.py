"""`headrace.testing.try_route`."""

import gzip
import json
import socket

import pytest

from headrace.model.errors import UnknownEvent
from headrace.testing import Message, kafka_event, kinesis_event, sqs_event, try_route
from tests.cli.support import ASSET, FIFO, KAFKA, KINESIS, PAID, SQS, python_filter, write, write_route
from tests.fakes.world import World

DAG_RUN = '[sink]\ntype = "AirflowDagRun"\nurl = "https://airflow.invalid"\nsecret = "login"\ndag_id = "load"'
BUFFER = '[[filters]]\ntype = "RollbackBuffer"\nmin_depth = 1'
ORDERS = [{"status": "paid", "id": 1}, {"status": "open", "id": 2}, {"status": "paid", "id": 3}]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("try_route reached for the network"))


def block(slot, event="apply"):
    return {"event": event, "point": {"slot": slot, "hash": f"h{slot}"}, "record": {"slot": slot}}


@pytest.mark.parametrize(("source", "build"), [(KINESIS, kinesis_event), (SQS, sqs_event), (KAFKA, kafka_event)])
@pytest.mark.parametrize("sink", [ASSET, DAG_RUN, FIFO], ids=["asset", "dag run", "queue"])
def test_the_requests_are_those_that_the_function_makes(source, build, sink):
    route, event, world = write_route(source, PAID, sink), build(ORDERS), World()
    world.airflow.add_asset("orders", dags=["load"])
    world.function(route)(event)
    entries = [{key: value for key, value in entry.items() if key != "Id"} for entry in world.sqs.messages["out.fifo"]]
    made = world.airflow.extras("orders") + [run["conf"] for run in world.airflow.runs] + entries

    trial = try_route(route, event)

    assert trial.requests["main"] == made != []
    assert trial.sent() == [ORDERS[0], ORDERS[2]]


def test_each_drop_names_its_step():
    write("routes/steps.py", "def small(message): return len(message.value()) < 40")
    source = f'{SQS}\nmessage_filtering = "jsonpath"\nmessage_filtering_config = "$.status"'
    route = write_route(source, PAID, python_filter("steps.small"), FIFO, 'where = "data.id"')
    records = [{"id": 1}, {"status": "open"}, {"status": "paid", "x": "x" * 40}, {"status": "paid"}, ORDERS[0]]

    trial = try_route(route, records)

    assert [(fate.number, fate.reason) for fate in trial.dropped] == [
        (1, "message_filtering does not match"),
        (2, "filter 1 is false: data.status == 'paid'"),
        (3, "filter 2: steps.small returned a false value"),
        (4, "where is false: data.id"),
    ]
    assert trial.sent() == [ORDERS[0]]


def test_a_tombstone_and_a_false_apply_function_are_named_as_drops():
    assert try_route(write_route(KAFKA, ASSET), [None]).dropped[0].reason == "it is a tombstone, or empty"
    write("routes/steps.py", "def keyed(message): return message.key() and {'key': message.key().decode()}")
    trial = try_route(write_route(KAFKA, 'apply_function = "steps.keyed"', ASSET), ["a", Message("b", key="k")])
    assert "apply_function steps.keyed" in trial.dropped[0].reason
    assert [request["payload"] for request in trial.requests["main"]] == [{"key": "k"}]


def test_parts_are_numbered_and_a_bad_record_spoils_no_other():
    route = write_route(KINESIS, 'decode = ["gzip", "lines"]', FIFO)

    trial = try_route(route, [gzip.compress(b"1\n2\n"), b"\x1f\x8b broken", gzip.compress(b""), gzip.compress(b"3")])

    assert [(fate.number, fate.part, fate.status) for fate in trial.fates] == [
        (1, 1, "sent"),
        (1, 2, "sent"),
        (2, 1, "dead_letter"),
        (3, 1, "dropped"),
        (4, 1, "sent"),
    ]
    assert trial.dead_letters[0].reason.startswith("gzip: ")


def test_a_record_can_be_a_dead_letter_for_one_sink_alone():
    sinks = [ASSET.replace("[sink]", "[[sink]]"), FIFO.replace("[sink]", '[[sink]]\nname = "queue"')]

    trial = try_route(write_route(KAFKA, *sinks), [b"\xff\xfe"])

    assert [(fate.sink, fate.status) for fate in trial.fates] == [("main", "dead_letter"), ("queue", "sent")]
    assert trial.sent("queue") == [b"\xff\xfe"]
    for name in (None, "qeueu"):
        with pytest.raises(LookupError, match="main, queue"):
            trial.sent(name)


def test_the_rollback_buffer_keeps_its_blocks_from_batch_to_batch():
    before = '[[filters]]\ntype = "Where"\nexpression = "data.event"'
    after = '[[filters]]\ntype = "Where"\nexpression = "data.point.slot != `1`"'
    route = write_route(KINESIS, before, BUFFER, after, FIFO)

    trial = try_route(route, [block(1), {}, block(2)], [block(2, "undo"), block(3), block(4)])

    assert trial.sent() == [block(3)]
    assert [(fate.number, fate.reason[:8], fate.released) for fate in trial.dropped] == [
        (2, "filter 1", False),
        (3, "filter 3", True),
    ]
    assert [fate.number for fate in trial.buffered] == [1, 4, 5]


def test_a_long_chain_passes_the_buffer():
    batches = [[block(slot)] for slot in range(40)]
    assert try_route(write_route(KINESIS, BUFFER, FIFO), *batches).sent() == [block(slot) for slot in range(39)]


def test_a_large_record_becomes_a_pointer():
    (entry,) = try_route(write_route(KINESIS, FIFO), ["x" * 1_100_000]).requests["main"]
    assert json.loads(entry["MessageBody"])[1]["s3Key"].startswith("large/orders/main/")


@pytest.mark.parametrize(
    ("piece", "record", "cause"),
    [
        (python_filter("absent.keep"), b"1", "cannot be imported"),
        ('decode = [{type = "avro", framing = "glue"}]', b"\x03\x00" + bytes(17), "schema file"),
        (
            'decode = [{type = "avro", framing = "confluent", registry_url = "https://registry.invalid"}]',
            b"\0\0\0\0\1\2",
            "schema file",
        ),
        (
            'decode = ["sqs_extended"]',
            ["software.amazon.payloadoffloading.PayloadS3Pointer", {"s3BucketName": "b", "s3Key": "k"}],
            "without AWS",
        ),
    ],
)
def test_what_needs_something_out_of_reach_is_blocked_with_its_cause(piece, record, cause):
    trial = try_route(write_route(KINESIS, piece, FIFO), [record, record])
    assert [cause in fate.reason for fate in trial.blocked] == [True, True]


def test_wrong_batches_are_refused():
    route = write_route(KINESIS, FIFO)
    with pytest.raises(UnknownEvent):
        try_route(route, sqs_event([1]))
    with pytest.raises(TypeError, match="list"):
        try_route(route, "text")
