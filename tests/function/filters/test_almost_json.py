"""A record that an expression cannot look into is never dropped as if it had not matched."""

import base64
import gzip
import json

import pytest

from headrace.model import counters
from headrace.model.errors import BadRecord
from headrace.model.expression import syntax_problem
from headrace.model.record import Verdict
from headrace.model.values import BOM
from headrace.testing import kinesis_event
from tests.fakes.world import World
from tests.function.routes import ASSET, ASSET_NAME, DAG_RUN, DONE, KINESIS, QUEUE, QUEUE_NAME, REPLAY, in_queue
from tests.function.steps import Decoding, make_record, make_route, run_filters

PAID = b'{"status": "paid"}'
IS_PAID = "data.status == 'paid'"
WITH_NAN = b'{"status": "paid", "discount": NaN, "range": [-Infinity, Infinity]}'
UNREADABLE = {
    "confluent": (b"\0\0\0\0\x0c" + PAID, "schema registry"),
    "confluent, not UTF-8": (b"\0\0\0\0\xff" + PAID, "schema registry"),
    "glue": (b"\x03\0" + bytes(range(200, 216)) + PAID, "schema registry"),
    "two objects": (PAID + PAID, "several"),
    "two lines": (WITH_NAN + b"\n" + PAID, "several"),
    "cut off": (PAID[:-3], "does not parse"),
    "after blanks": (BOM + b" \r\n\t" + PAID[:-1], "does not parse"),
    "two marks": (BOM + BOM + PAID, "does not parse"),
    "no-break space": ("\u00a0".encode() + PAID, "does not parse"),
    "Python's repr": (b"{'status': 'paid'}", "does not parse"),
    "nan in lower case": (b'{"status": "paid", "n": nan}', "does not parse"),
    "C string": (PAID + b"\0", "does not parse"),
    "array, cut off": (b"[ " + PAID + b",", "does not parse"),
    "numbers, cut off": (b"[1.5, 2", "does not parse"),
    "in a string": (json.dumps(PAID.decode()).encode(), "Map of `data`"),
    "UTF-16": (PAID.decode().encode("utf-16"), "UTF-16"),
    "UTF-16, no mark": (PAID.decode().encode("utf-16-le"), "UTF-16"),
    "UTF-16, big-endian": (PAID.decode().encode("utf-16-be"), "UTF-16"),
    "Latin-1": ('{"city": "Köln"}'.encode("latin-1"), "not UTF-8"),
    "gzip": (gzip.compress(PAID), '"gzip"'),
    "gzip in base64": (base64.b64encode(gzip.compress(PAID)), '"gzip"'),
    "Protobuf": (b"\x08\x07\x12\x04paid", "binary"),
}
SOME = [PAID[:-3], b"\xff\x00", b"\0\0\0\0\x0c" + PAID]
PLAIN = [b"paid", b"", b"[INFO] paid", b"[2026-01-01 10:00] {x}", b"\x1b[31mpaid\x1b[0m\r\n", b'"{name} paid"', b"NaN"]


def through(kind, expression, data):
    record = make_record(data, key=b"k", headers=[("kind", b"order")])
    return run_filters(make_route(filters=[{"type": kind, "expression": expression}]), [record])[0]


@pytest.fixture
def world(tmp_path):
    def deploy(*pieces):
        (tmp_path / "orders.toml").write_text("\n".join([KINESIS, *pieces]))
        return world.function(tmp_path / "orders.toml")

    world = World()
    world.airflow.add_asset(ASSET_NAME)
    world.deploy = deploy
    return world


@pytest.mark.parametrize(
    "data", [WITH_NAN, BOM + b"\n " + WITH_NAN, WITH_NAN[:-1] + b', "many": [' + b"[]," * 200 + b"0]}"]
)
def test_nan_and_infinity_are_read(data):
    record = through("Where", f"{IS_PAID} && data.range[1] > `1e300` && !(data.discount > `0`)", data)
    assert (record.verdict, record.data) == (None, data)


def test_map_can_leave_nan_out_and_never_writes_it():
    assert through("Map", "{status: data.status}", WITH_NAN).data == b'{"status":"paid"}'
    assert "NaN" in through("Map", "data", WITH_NAN).verdict.reason


def test_an_array_with_nan_is_split_byte_for_byte():
    elements = [WITH_NAN, b"111", b"NaN", b'"NaN"', b"-Infinity"]
    assert Decoding("json_array")(BOM + b"[ " + b" ,\n".join(elements) + b"]") == elements


@pytest.mark.parametrize("kind", ["Where", "Map"])
@pytest.mark.parametrize("name", UNREADABLE)
def test_the_dead_letter_names_the_cause(kind, name):
    data, cause = UNREADABLE[name]
    reason = through(kind, IS_PAID, data).verdict.reason
    assert reason.startswith(f"{kind} needs a field of `data`")
    assert cause in reason
    assert "paid" not in reason


@pytest.mark.parametrize("data", SOME)
@pytest.mark.parametrize(
    "expression",
    [
        "data.status != 'open'",
        "!(data.deleted)",
        "data[0]",
        "data[1:]",
        "data[]",
        "data.*",
        "data[*].id",
        "data[?id]",
        "data.{id: id}",
        "data | id",
        "@.data.id",
        "not_null(data, key).id",
        "[data][?id]",
        "data && data.id",
        "keys(data)",
        "key == 'k' && data.id",
        "data.id || key == 'other'",
    ],
)
def test_every_way_to_look_inside_makes_a_dead_letter(expression, data):
    assert "needs a field" in through("Where", expression, data).verdict.reason


@pytest.mark.parametrize("data", SOME)
@pytest.mark.parametrize(
    ("expression", "kept"),
    [
        ("headers.kind == 'order'", True),
        ("headers.missing.deeper", False),
        ("key == 'k' || data.id", True),
        ("data.id || key == 'k'", True),
        ("key == 'other' && data.id", False),
        ("data.id && key == 'other'", False),
        ("!(data.id && key == 'other')", True),
        ("data == 'ping'", False),
        ("type(data) == 'object' && data.id", False),
    ],
)
def test_an_answer_that_needs_no_field_stands(expression, kept, data):
    assert through("Where", expression, data).verdict is (None if kept else Verdict.DROPPED)


@pytest.mark.parametrize("expression", ["!data.deleted", "key && !data.flags.old[0]", "data.rows[?!a.b]"])
def test_a_negation_that_is_null_for_every_record_is_refused(expression):
    assert "!(data.deleted)" in syntax_problem(expression)
    assert syntax_problem("!(data.deleted) && !data[0] && !key") is None


def test_broken_json_is_still_text_as_a_whole():
    assert through("Where", "contains(data, 'status')", PAID[:-3]).verdict is None
    assert json.loads(through("Map", "{raw: data}", PAID[:-3]).data) == {"raw": PAID[:-3].decode()}


def test_map_does_not_turn_bytes_into_null():
    assert isinstance(through("Map", "{raw: data}", b"\xff").verdict, BadRecord)
    assert through("Map", "{key: key}", b"\xff").data == b'{"key":"k"}'


@pytest.mark.parametrize(
    "route",
    [
        ['[[filters]]\ntype = "Where"', f'expression = "{IS_PAID}"', QUEUE],
        [QUEUE, f'where = "{IS_PAID}"', ASSET, 'name = "second"', f'where = "{IS_PAID}"'],
    ],
    ids=["filter", "two sinks"],
)
def test_plain_text_is_false_and_counted_once(world, route):
    assert world.deploy(*route)(kinesis_event([*PLAIN, PAID, b"{}", b"[1]", b"7", b"null"])) == DONE
    assert (in_queue(world), world.dead_letters()) == ([{"status": "paid"}], [])
    assert world.counts[counters.NOT_JSON] == len(PLAIN)


def test_text_that_is_compared_as_text_is_not_counted(world):
    world.deploy(QUEUE, "where = \"data == 'ping'\"")(kinesis_event([b"ping", b"pong"]))
    assert (in_queue(world), world.counts[counters.NOT_JSON]) == (["ping"], 0)


@pytest.mark.parametrize("key", ["where", "group_by"])
def test_only_the_sink_that_looks_inside_has_a_dead_letter_until_it_is_mended(world, key):
    sinks = QUEUE, f'{key} = "data.status"', ASSET, 'name = "all"'
    function = world.deploy(*sinks)
    assert function(kinesis_event([PAID + b"\n" + PAID])) == DONE
    assert len(function(REPLAY)["kept"]) == 1
    assert [(letter["sink"], letter["reason"].split()[0]) for letter in world.dead_letters()] == [("main", key)]
    world.deploy('decode = ["lines"]', *sinks)(REPLAY)
    assert (in_queue(world), len(world.airflow.extras(ASSET_NAME))) == ([{"status": "paid"}] * 2, 1)


def test_every_sink_carries_nan_in_valid_json(world):
    where = f'where = "{IS_PAID}"'
    sinks = QUEUE, where, ASSET, 'name = "asset"', where, DAG_RUN, 'name = "run"', where
    assert world.deploy(*sinks)(kinesis_event([WITH_NAN])) == DONE
    assert world.sqs.bodies(QUEUE_NAME) == [json.dumps(WITH_NAN.decode())]
    for content in (world.airflow.extras(ASSET_NAME)[0], world.airflow.runs[0]["conf"]):
        assert base64.b64decode(content["payload"]["message_batch"][0]["Data"]) == WITH_NAN


def test_a_letter_stays_if_a_wrong_fix_turns_its_record_into_plain_text(world):
    sink = QUEUE, f'where = "{IS_PAID}"'
    world.deploy(*sink)(kinesis_event([b"\0\0\0\0\x0c" + PAID]))
    (kept,) = world.deploy('[[filters]]\ntype = "Map"\nexpression = "key"', *sink)(REPLAY)["kept"]
    assert ("plain text" in kept["reason"], len(world.dead_letters())) == (True, 1)
    world.deploy(QUEUE, "where = \"type(data) == 'object'\"")(REPLAY)
    assert (in_queue(world), world.dead_letters()) == ([], [])
