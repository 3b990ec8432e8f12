import json

import boto3
import pytest
import sqs_extended_client  # noqa: F401 - importing it extends boto3's SQS clients
from botocore.stub import Stubber
from moto import mock_aws

from headrace.model.record import Verdict
from tests.function.steps import Decoding

POINTER = "software.amazon.payloadoffloading.PayloadS3Pointer"
STEP = {"type": "sqs_extended", "buckets": ["payloads"]}


def pointer(bucket="payloads", key="k"):
    return json.dumps([POINTER, {"s3BucketName": bucket, "s3Key": key}]).encode()


@pytest.fixture(scope="module")
def session():
    with mock_aws():
        yield boto3.Session("test", "test", region_name="us-east-1")


@pytest.fixture(scope="module")
def s3(session):
    client = session.client("s3")
    client.create_bucket(Bucket="payloads")
    client.put_object(Bucket="payloads", Key="k", Body=b"large")
    return client


@pytest.fixture
def decode(s3):
    return Decoding(STEP, aws=lambda service: s3)


@pytest.mark.parametrize("legacy", [False, True])
def test_what_the_extended_client_sends(session, s3, decode, legacy):
    sqs = session.client("sqs")
    url = sqs.create_queue(QueueName=f"orders-{legacy}")["QueueUrl"]
    producer = session.client("sqs")
    producer.large_payload_support, producer.s3_client, producer.use_legacy_attribute = "payloads", s3, legacy
    producer.send_message(QueueUrl=url, MessageBody="ö" * 700_000)
    [message] = sqs._make_api_call("ReceiveMessage", {"QueueUrl": url})["Messages"]
    assert len(message["Body"]) < 300
    assert decode(message["Body"].encode()) == ["ö".encode() * 700_000]


def test_a_pointer_without_a_class_needs_its_attribute(decode):
    bare = b'{"s3BucketName": "payloads", "s3Key": "k"}'
    assert decode(bare) == [bare]
    assert decode(bare, headers=[("SQSLargePayloadSize", b"5")]) == [b"large"]


@pytest.mark.parametrize("body", [b"[1, 2]", b"text", b'{"class": "%b"}' % POINTER.encode()])
def test_small_messages_pass(body):
    assert Decoding("sqs_extended")(body) == [body]


def test_pointers_that_are_never_followed():
    assert "`buckets`" in Decoding(STEP).reason(pointer("payroll"))
    assert "own state" in Decoding("sqs_extended").reason(pointer("state", "dead-letters/orders/x.json"))
    assert "lacks" in Decoding(STEP).reason(json.dumps([POINTER, {}]).encode())


def test_an_object_that_cannot_exist_is_a_dead_letter(decode):
    assert "gone" in decode.reason(pointer(key="deleted"))
    assert "lacks" in decode.reason(pointer(key=""))


@pytest.mark.parametrize("code", ["AccessDenied", "NoSuchBucket", "SlowDown"])
def test_a_bucket_out_of_reach_holds_the_record(s3, decode, code):
    with Stubber(s3) as stub:
        stub.add_client_error("get_object", code)
        assert decode(pointer()) == [Verdict.BLOCKED]


def test_an_object_past_the_limit(s3, decode, monkeypatch):
    monkeypatch.setattr("headrace.decoders.sqs_extended.MAX_DECODED_BYTES", 4)
    assert "is above" in decode.reason(pointer())
