import json
from types import SimpleNamespace
from unittest.mock import Mock

import boto3
import pytest
from botocore.stub import Stubber

from headrace.model.errors import NotNow, OutcomeUnknown
from headrace.model.record import Verdict
from headrace.model.services import HttpResponse
from tests.function.decoders.avro_samples import CONFLUENT, GLUE_RECORDS, OK, SIMPLE
from tests.function.steps import Decoding

RECORD = bytes.fromhex("00 00000001 0e046f6b")
FOUND = HttpResponse(200, json.dumps({"schema": json.dumps(SIMPLE)}).encode(), {})
UNKNOWN = HttpResponse(404, b'{"error_code": 40403}', {})
VERSION = {"SchemaVersionId": "b7b4a7f0-9c96-4e4a-a687-fb5de9ef0c63"}


@pytest.mark.parametrize(
    "failure",
    [
        NotNow("refused"),
        OutcomeUnknown("timed out"),
        *(HttpResponse(status, b'{"error_code": %d}' % status, {}) for status in (401, 403, 404, 429, 500)),
        HttpResponse(404, b"<html>", {}),
        HttpResponse(200, b"<html>", {}),
    ],
)
def test_a_registry_that_does_not_answer_holds_the_record(failure):
    decode = Decoding(CONFLUENT, http=Mock(side_effect=[failure, FOUND]))
    assert decode(RECORD) == [Verdict.BLOCKED]
    assert decode(RECORD) == OK


def test_an_unknown_id_is_a_dead_letter_and_is_asked_for_again_later():
    clock, http = SimpleNamespace(now=lambda: 0), Mock(side_effect=[UNKNOWN, FOUND])
    decode = Decoding(CONFLUENT, http=http, clock=clock)
    assert "no schema with the record's id" in decode.reason(RECORD) == decode.reason(RECORD)
    clock.now = lambda: 11
    assert decode(RECORD) == OK


@pytest.mark.parametrize(
    ("schema", "cause"), [({"schema": "{}", "schemaType": "JSON"}, "is json"), ({"schema": "{"}, "does not compile")]
)
def test_a_schema_that_is_not_avro(schema, cause):
    http = Mock(return_value=HttpResponse(200, json.dumps(schema).encode(), {}))
    assert cause in Decoding(CONFLUENT, http=http).reason(RECORD)


@pytest.mark.parametrize(
    ("secret", "header"), [('{"username": "a", "password": "b"}', "Basic YTpi"), ('{"token": "t"}', "Bearer t")]
)
def test_logging_in(secret, header):
    http = Mock(return_value=FOUND)
    assert Decoding(CONFLUENT | {"secret": "registry"}, http=http, secret={"registry": secret}.get)(RECORD) == OK
    assert http.call_args.args[2]["Authorization"] == header


def test_a_malformed_secret_is_not_logged():
    decode = Decoding(CONFLUENT | {"secret": "registry"}, secret=lambda name: "key:hunter2")
    assert decode(RECORD) == [Verdict.BLOCKED]
    assert "must be JSON" in str(decode.services.log.mock_calls)
    assert "hunter2" not in str(decode.services.log.mock_calls)


@pytest.fixture(scope="module")
def glue_client():
    return boto3.Session("test", "test", region_name="us-east-1").client("glue", endpoint_url="http://127.0.0.1:9")


@pytest.fixture
def glue(glue_client):
    with Stubber(glue_client) as stub:
        stub.decode = Decoding({"type": "avro", "framing": "glue", "registry": "shop"}, aws=lambda name: glue_client)
        yield stub


def schema_in(registry):
    arn = f"arn:aws:glue:us-east-1:123456789012:schema/{registry}/orders"
    return {"SchemaArn": arn, "DataFormat": "AVRO", "SchemaDefinition": json.dumps(SIMPLE)}


def test_glue_is_asked_until_it_answers_and_then_no_more(glue):
    glue.add_client_error("get_schema_version", "AccessDeniedException")
    glue.add_response("get_schema_version", schema_in("shop"), VERSION)
    plain, compressed = map(bytes.fromhex, GLUE_RECORDS)
    assert [glue.decode(data) for data in (plain, plain, compressed)] == [[Verdict.BLOCKED], OK, OK]


def test_glue_without_the_schema(glue):
    glue.add_client_error("get_schema_version", "EntityNotFoundException")
    assert "no schema" in glue.decode.reason(bytes.fromhex(GLUE_RECORDS[0]))


def test_a_schema_from_another_glue_registry(glue):
    glue.add_response("get_schema_version", schema_in("payroll"), VERSION)
    assert "another Glue registry" in glue.decode.reason(bytes.fromhex(GLUE_RECORDS[0]))
