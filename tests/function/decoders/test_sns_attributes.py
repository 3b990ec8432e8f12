"""An SNS envelope's attributes are the record's headers, as with raw delivery."""

import json

import pytest

from headrace.sources.sqs.runtime import Sqs
from headrace.testing import sqs_event
from tests.function.steps import SQS, Decoding, make_route, make_services, run_filters

ENVELOPED = {
    "kind": {"Type": "String", "Value": "Köln"},
    "total": {"Type": "Number", "Value": "1.10"},
    "tags": {"Type": "String.Array", "Value": '["a", 1]'},
    "trace": {"Type": "Binary", "Value": "/wA="},
}
RAW = {
    "kind": {"dataType": "String", "stringValue": "Köln"},
    "total": {"dataType": "Number", "stringValue": "1.10"},
    "tags": {"dataType": "String.Array", "stringValue": '["a", 1]'},
    "trace": {"dataType": "Binary", "binaryValue": "/wA="},
}


def notification(message, attributes):
    return json.dumps({"Type": "Notification", "Message": message, "MessageAttributes": attributes}).encode()


def received(body, attributes, *steps):
    source, event = Sqs(make_route(SQS).source, make_services()), sqs_event([body])
    event["Records"][0]["messageAttributes"] = attributes
    (record,) = source.unpack(source.read(event)[0])
    return source, Decoding(*steps).records(record.data, headers=record.headers, **record.source.raw)


def test_the_headers_are_those_of_raw_delivery_in_every_part():
    _, enveloped = received(notification("1\n2", ENVELOPED), {}, "sns", "lines")
    _, (raw,) = received("1", RAW)
    assert [list(record.headers) for record in enveloped] == [list(raw.headers)] * 2
    route = make_route(SQS, filters=[{"type": "Where", "expression": "headers.kind == 'Köln'"}])
    assert [record.verdict for record in run_filters(route, enveloped)] == [None, None]


def test_the_payload_has_the_attributes_of_raw_delivery():
    source, (enveloped,) = received(notification("1", ENVELOPED), {}, "sns")
    _, (raw,) = received("1", RAW)
    assert source.item(enveloped)["MessageAttributes"] == source.item(raw)["MessageAttributes"]


def test_the_queues_own_attributes_stay_unless_the_envelope_has_the_name():
    own = {name: {"dataType": "String", "stringValue": "queue"} for name in ("kind", "relay")}
    _, (record,) = received(notification("1", {"kind": ENVELOPED["kind"]}), own, "sns")
    assert list(record.headers) == [("relay", b"queue"), ("kind", "Köln".encode())]


def test_each_envelope_of_a_record_keeps_its_own():
    lines = b"\n".join(notification("1", attributes) for attributes in ({"total": ENVELOPED["total"]}, {}, None))
    records = Decoding("lines", "sns").records(lines)
    assert [(record.data, list(record.headers)) for record in records] == [
        (b"1", [("total", b"1.10")]),
        (b"1", []),
        (b"1", []),
    ]


@pytest.mark.parametrize("attribute", ["order", {"Type": "String"}, {"Type": "Binary", "Value": "?"}])
def test_a_damaged_attribute_is_a_dead_letter(attribute):
    assert "MessageAttributes" in Decoding("sns").reason(notification("1", {"kind": attribute}))
