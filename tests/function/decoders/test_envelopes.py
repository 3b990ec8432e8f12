import base64
import json
from decimal import Decimal
from urllib.parse import quote_plus

import pytest
from boto3.dynamodb.types import TypeSerializer
from hypothesis import given
from hypothesis import strategies as st

from headrace.model.record import Verdict
from headrace.model.values import BOM
from tests.function.decoders.envelopes import change, log_delivery, notification, s3_notification
from tests.function.steps import Decoding, seeded

EXACT = b'{"id": 123456789012345678901234567890, "price": 1.10000000000000000001}'


def test_sns_gives_the_message():
    assert Decoding("sns")(BOM + notification(EXACT.decode()) + b"\r\n") == [EXACT]


def test_sns_with_raw_delivery_says_so():
    assert "raw delivery" in Decoding("sns").reason(EXACT)


def test_eventbridge_gives_the_detail_byte_for_byte():
    assert Decoding("eventbridge")(b'{"version": "0", "detail-type": "Paid", "detail": %b}' % EXACT) == [EXACT]


@pytest.mark.parametrize(
    ("steps", "data"),
    [
        (["sns"], notification("You have chosen to subscribe", "SubscriptionConfirmation")),
        (["s3_event"], b'{"Service":"Amazon S3","Event":"s3:TestEvent"}'),
        (["sns", "s3_event"], notification('{"Service":"Amazon S3","Event":"s3:TestEvent"}')),
        (["cloudwatch_logs"], log_delivery("CWL CONTROL MESSAGE", kind="CONTROL_MESSAGE")),
    ],
    ids=["sns", "s3", "s3 through sns", "logs"],
)
def test_control_messages_are_acknowledged(steps, data):
    assert Decoding(*steps)(data) == [Verdict.DROPPED]


@pytest.mark.parametrize("step", ["sns", "eventbridge", "s3_event", "cloudwatch_logs", "dynamodb"])
@pytest.mark.parametrize("data", [b"{}", b"[]", b"null", b"", b'{"Records": [{}], "messageType": "DATA_MESSAGE"}'])
def test_another_shape_is_a_dead_letter_and_not_a_drop(step, data):
    assert Decoding(step).reason(data).startswith(f"{step}: ")


@pytest.mark.parametrize("steps", [["cloudwatch_logs"], ["gzip", "cloudwatch_logs"]])
def test_log_events_of_concatenated_deliveries(steps):
    tricky = '}{"messageType": "DATA_MESSAGE"}'
    data = log_delivery("START", tricky) + log_delivery("ping", kind="CONTROL_MESSAGE") + log_delivery("Köln\n")
    origin = {"owner": "123456789012", "logGroup": "/app", "logStream": "a", "id": "3" * 56, "timestamp": 1700000000000}
    assert list(map(json.loads, Decoding(*steps)(data))) == [
        {**origin, "message": message} for message in ("START", tricky, "Köln\n")
    ]


@seeded
@given(st.lists(st.text(min_size=1), min_size=1, max_size=3))
def test_s3_keys_are_unquoted(keys):
    data = notification(s3_notification(*(quote_plus(key, safe="/") for key in keys)).decode())
    assert list(map(json.loads, Decoding("sns", "s3_event")(data))) == json.loads(s3_notification(*keys))["Records"]


numbers = st.builds(
    lambda digits, power: Decimal(f"{digits}E{power}"), st.integers(-(10**38) + 1, 10**38 - 1), st.integers(-90, 80)
)
attributes = st.recursive(
    st.none() | st.booleans() | st.text() | numbers,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@seeded
@given(st.dictionaries(st.text(), attributes, max_size=4))
def test_dynamodb_images_as_boto3_writes_them(item):
    [plain] = Decoding("dynamodb")(change(TypeSerializer().serialize(item)["M"]))
    assert json.loads(plain, parse_float=Decimal) == json.loads(change(None)) | {
        "dynamodb": {"NewImage": item, "SizeBytes": 9}
    }


def test_dynamodb_sets_and_binary():
    once = base64.b64encode(b"\xff\x00data").decode()
    twice = base64.b64encode(once.encode()).decode()
    for encoded, envelope in (twice, {"tableName": "orders"}), (once, {}):
        image = {"b": {"B": encoded}, "bs": {"BS": [encoded]}, "ns": {"NS": ["1", "2.5"]}, "ss": {"SS": ["a"]}}
        [plain] = Decoding("dynamodb")(change(image, **envelope))
        assert json.loads(plain)["dynamodb"]["NewImage"] == {"b": once, "bs": [once], "ns": [1, 2.5], "ss": ["a"]}


@pytest.mark.parametrize("value", [{"N": "NaN"}, {"N": "1_0"}, {"S": 1}, {"X": "a"}, {}, "plain", {"M": []}])
def test_dynamodb_values_that_are_not_typed(value):
    assert "typed attribute values" in Decoding("dynamodb").reason(change({"a": value}))
