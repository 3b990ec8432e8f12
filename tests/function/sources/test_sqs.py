"""The Sqs source."""

import hashlib

from headrace.testing import Message, sqs_event
from tests.function.routes import (
    ASSET,
    DONE,
    QUEUE,
    SQS,
    SQS_FIFO,
    body_is,
    failed,
    in_asset,
    in_queue,
)
from tests.function.sources.payloads import payloads


def test_sqs_has_the_watchers_payload(world, deploy):
    deploy(SQS, ASSET)(sqs_event(['{"i": 0}']))
    item = {
        "MessageId": "00000000-0000-4000-8000-000000000000",
        "ReceiptHandle": "receipt-0",
        "MD5OfBody": "39e6c3345cb6c0d889ee4729a7444bd8",
        "Body": '{"i": 0}',
    }
    assert payloads(world) == [{"status": "success", "message_batch": [item]}]


def test_a_decoded_message_keeps_its_ids_and_gains_its_index_and_attributes(world, deploy):
    deploy(SQS_FIFO, 'decode = ["lines"]', ASSET)(sqs_event([Message("a\nb", "g", {"h": "v"})], queue="queue.fifo"))
    assert payloads(world)[0]["message_batch"][1] == {
        "MessageId": "00000000-0000-4000-8000-000000000000",
        "ReceiptHandle": "receipt-0",
        "MD5OfBody": hashlib.md5(b"b").hexdigest(),
        "Body": "b",
        "Index": 1,
        "Attributes": {"MessageGroupId": "g"},
        "MessageAttributes": {"h": {"DataType": "String", "StringValue": "v"}},
    }


def test_a_message_that_a_batch_holds_twice_arrives_once(world, deploy):
    assert deploy(SQS, ASSET)({"Records": sqs_event([1])["Records"] * 2}) == DONE
    assert in_asset(world) == [1]


def test_only_the_failed_group_comes_again(world, deploy):
    """Reported in aws-powertools/powertools-lambda-python#2981."""
    function = deploy(SQS_FIFO, QUEUE, 'group_by = "key"')
    event = sqs_event([Message(name, key=name[0]) for name in ("A1", "B1", "A2", "B2")], queue="queue.fifo")
    world.sqs.fails = body_is("A1")
    assert failed(function(event)) == [0, 2]
    world.sqs.fails = body_is(None)
    assert function({"Records": event["Records"][::2]}) == DONE
    assert in_queue(world) == ["B1", "B2", "A1", "A2"]
