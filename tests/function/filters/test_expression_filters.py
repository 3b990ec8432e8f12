import json
from pathlib import Path

import pytest

from headrace.model.errors import BadRecord, NotNow
from headrace.model.record import Verdict
from headrace.model.values import BOM
from tests.function.steps import KAFKA, SQS, make_record, make_route, run_filters

AIRFLOW = json.loads(Path(__file__).with_name("airflow_message_filtering.json").read_text(encoding="utf-8"))


def apply(kind, expression, *records):
    return run_filters(make_route(filters=[{"type": kind, "expression": expression}]), list(records))


def test_where_leaves_what_it_keeps_untouched():
    bodies = [BOM + b'{"status": "paid", "n": 1.10}', b'{"status": "open"}', b"{}", b"text"]
    records = apply("Where", "data.status == 'paid'", *map(make_record, bodies))
    assert [record.verdict for record in records] == [None, *[Verdict.DROPPED] * 3]
    assert (records[0].data, records[0].changed) == (bodies[0], False)


def test_where_sees_key_and_headers():
    record = make_record(b"text", key=b"k", headers=[("city", "Köln".encode()), ("trace", b"\xff")])
    assert apply("Where", "data == 'text' && key == 'k' && headers.city == 'Köln'", record)[0].verdict is None


def test_map_changes_no_number():
    record = make_record(b'{"id": 123456789012345678901234567890, "price": 0.10000000000000000001, "x": 1}')
    apply("Map", "{id: data.id, price: data.price}", record)
    assert record.data == b'{"id":123456789012345678901234567890,"price":0.10000000000000000001}'
    assert (record.changed, record.structured) == (True, True)


@pytest.mark.parametrize(
    ("value", "data", "structured"), [(b'"a b"', b"a b", False), (b"false", b"false", True), (b"[]", b"[]", True)]
)
def test_map_keeps_text_as_text_and_drops_nothing(value, data, structured):
    [record] = apply("Map", "data.v", make_record(b'{"v": %b}' % value))
    assert (record.verdict, record.data, record.structured) == (None, data, structured)


def test_a_map_to_null_is_a_dead_letter():
    assert "put a Where before it" in apply("Map", "data.typo", make_record(b"{}"))[0].verdict.reason


def test_an_expression_that_fails_spoils_one_record():
    bad, good = apply("Where", "abs(data.n) > `1`", make_record(b'{"n": "4111"}'), make_record(b'{"n": -2}'))
    assert "4111" not in bad.verdict.reason
    assert "4111" in bad.verdict.detail
    assert good.verdict is None


def test_kafka_without_a_function_drops_what_the_watcher_drops():
    records = run_filters(make_route(KAFKA), [make_record(value) for value in (None, b"", b"0")])
    assert [record.verdict for record in records] == [Verdict.DROPPED, Verdict.DROPPED, None]


@pytest.mark.parametrize("case", AIRFLOW["filters"], ids=lambda case: str(case["config"]))
def test_message_filtering_matches_what_airflow_matches(case):
    """Where Airflow raises, and so blocks its queue, the message is a dead letter."""
    route = make_route(
        SQS,
        message_filtering=case["message_filtering"],
        message_filtering_config=case["config"],
        message_filtering_match_values=case["match_values"],
    )
    records = run_filters(route, [make_record(body.encode()) for body in AIRFLOW["bodies"]])
    assert [at for at, record in enumerate(records) if record.verdict is None] == case["keeps"]
    assert [at for at, record in enumerate(records) if isinstance(record.verdict, BadRecord)] == case["raises"]


def test_a_path_that_does_not_parse_blames_no_message():
    route = make_route(SQS, message_filtering="jsonpath", message_filtering_config="$.items[?(@.qty > 5)]")
    with pytest.raises(NotNow, match="jsonpath-ext"):
        run_filters(route, [])
