"""The fixtures of AWS's own libraries, where a copy lies beside the checkout."""

import base64
import json

import pytest

from tests.function.decoders.avro_samples import record_of
from tests.function.steps import Decoding
from tests.public_samples import SHARED, needs_shared

EVENTS = SHARED / "events"
LOG_GROUP = "/aws/lambda/pt-1488-DummyLogDataFunction-gnWXPvL6jJyG"
pytestmark = needs_shared("AWS's sample events")


def decoded(name, decode):
    [file] = EVENTS.glob(f"*/{name}.json")
    event = json.loads(file.read_text())
    if "records" in event:
        inputs = [(base64.b64decode(raw["value"]), raw) for messages in event["records"].values() for raw in messages]
    elif "Records" in event and "s3" not in event["Records"][0]:
        bodies = [
            raw["body"].encode() if "body" in raw else base64.b64decode(raw["kinesis"]["data"])
            for raw in event["Records"]
        ]
        inputs = [(body, {}) for body in bodies]
    else:
        inputs = [(file.read_bytes(), {})]
    metadata = "valueSchemaMetadata"
    return [json.loads(part) for data, raw in inputs for part in decode(data, **{metadata: raw.get(metadata)})]


@pytest.mark.parametrize(
    ("name", "step", "path", "first"),
    [
        ("snsSqsEvent", "sns", "message", "hello world"),
        ("snsSqsFifoEvent", "sns", "username", "lessa"),
        ("parser-sqs-sns-body", "sns", "message", "hello world"),
        ("s3SqsEvent", "s3_event", "s3.object.key", "test.pdf"),
        ("s3EventDecodedKey", "s3_event", "eventSource", "aws:s3"),
        ("eventBridgeEvent", "eventbridge", "state", "terminated"),
        ("s3EventBridgeNotificationObjectCreatedEvent", "eventbridge", "reason", "PutObject"),
        ("kinesisStreamCloudWatchLogsEvent", "cloudwatch_logs", "logGroup", LOG_GROUP),
        ("parser-kinesis-stream-cloudwatch-logs", "cloudwatch_logs", "logGroup", LOG_GROUP),
        ("parser-kinesis-dynamodb-stream", "dynamodb", "dynamodb.Keys.id", "record-1qit2y819gi"),
    ],
)
def test_envelopes(name, step, path, first):
    value = decoded(name, Decoding(step))[0]
    for key in path.split("."):
        value = value[key]
    assert value == first


def test_avro(tmp_path):
    (tmp_path / "p.avsc").write_text(json.dumps(record_of(id="int", name="string", price="double")))
    products = decoded("kafka-avro", Decoding({"type": "avro", "schema": "p.avsc"}, folder=tmp_path))
    assert products[0] == {"id": 1001, "name": "Laptop", "price": 999.99}


@pytest.mark.parametrize(("registry", "name"), [("confluent", "Bob"), ("glue", "Test")])
def test_protobuf_from_a_mapping_with_a_registry(tmp_path, registry, name):
    (tmp_path / "u.proto").write_text('syntax = "proto3"; message User { string id = 1; string name = 2; }')
    decode = Decoding({"type": "protobuf", "schema": "u.proto"}, folder=tmp_path)
    assert {user["name"] for user in decoded(f"kafka-protobuf-complex.{registry}", decode)} == {name}
