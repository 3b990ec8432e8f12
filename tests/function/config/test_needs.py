"""What a route says that its bundle must contain."""

import msgspec
import pytest

from headrace.route import Route

EVERY_ROUTE = {"dynamodb", "lambda", "s3"}
STREAM = {"type": "Kinesis", "stream_name": "orders"}
BUCKET = {"type": "AwsS3", "bucket": "out"}
AIRFLOW = {"type": "AirflowAsset", "asset": "orders"}
CONFLUENT = {"type": "protobuf", "framing": "confluent", "registry_url": "https://registry.invalid", "secret": "login"}


@pytest.mark.parametrize(
    ("source", "sink", "services", "extras"),
    [
        (STREAM, BUCKET, set(), ()),
        (STREAM, {"type": "AwsSqs", "queue_name": "out"}, {"sqs"}, ()),
        (STREAM, AIRFLOW | {"mwaa_environment": "analytics"}, {"mwaa"}, ()),
        (STREAM, AIRFLOW | {"url": "https://airflow.invalid", "secret": "login"}, {"secretsmanager"}, ()),
        ({"type": "Sqs", "queue_name": "in", "message_filtering": "literal"}, BUCKET, {"sqs"}, ()),
        ({"type": "Sqs", "queue_name": "in", "message_filtering": "jsonpath-ext"}, BUCKET, {"sqs"}, ("jsonpath",)),
        (STREAM | {"decode": ["zstd", {"type": "avro", "framing": "glue"}]}, BUCKET, {"glue"}, ("avro", "zstd")),
        (STREAM | {"decode": ["sqs_extended", CONFLUENT]}, BUCKET, {"secretsmanager"}, ("protobuf",)),
    ],
)
def test_a_route_needs_what_its_parts_need(source, sink, services, extras):
    needs = msgspec.convert({"name": "orders", "source": source, "sinks": [sink]}, Route).needs
    assert (set(needs.services), needs.extras) == (EVERY_ROUTE | services, extras)
