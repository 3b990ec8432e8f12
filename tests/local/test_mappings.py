"""The pollers against the emulator and the broker, with a scripted function."""

import base64
import json

import pytest

from headrace_cli.local.broker import Broker
from headrace_cli.local.emulator import Emulator
from headrace_cli.local.errors import StandInError
from headrace_cli.local.mappings.base import MAX_EVENT_BYTES, Batching, Mapping
from headrace_cli.local.mappings.kafka import TopicReader
from headrace_cli.local.mappings.kinesis import shard_readers
from headrace_cli.local.mappings.sqs import queue_readers
from headrace_cli.local.producers import Outgoing, put_on_queue, put_on_stream, put_on_topic
from headrace_cli.local.sandbox import InvocationFailed
from tests.local.waiting import eventually

ABC = [Outgoing(letter, "key") for letter in (b"a", b"b", b"c")]


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    with Emulator(tmp_path_factory.mktemp("aws")) as running:
        yield running


@pytest.fixture
def broker():
    with Broker() as running:
        yield running


@pytest.fixture
def stream(emulator, tmp_path):
    def fill(records, shards=1):
        emulator.create_stream(tmp_path.name, shards)
        put_on_stream(emulator.client("kinesis"), tmp_path.name, records)
        return shard_readers(emulator.client("kinesis"), tmp_path.name)

    return fill


def drain(readers, count, first_answer=lambda event: None, size=100, window=0):
    """The events of a function that answers its first as told, and accepts the others."""
    events = []

    def invoke(event):
        events.append(event)
        return first_answer(event) if len(events) == 1 else None

    with Mapping(readers, invoke, Batching(size, window)) as mapping:
        eventually(lambda: mapping.check() or mapping.acknowledged == count)
    return events


def failing(*identifiers):
    return {"batchItemFailures": [{"itemIdentifier": identifier} for identifier in identifiers]}


def crash(event):
    raise InvocationFailed("Error", "no")


def letters(event):
    if "records" in event:
        encoded = [record["value"] for records in event["records"].values() for record in records]
    else:
        encoded = [record["kinesis"]["data"] for record in event["Records"]]
    return b"".join(map(base64.b64decode, encoded)).decode()


def test_kinesis_retries_from_the_lowest_failure(stream):
    events = drain(stream(ABC), 3, lambda event: failing(event["Records"][1]["kinesis"]["sequenceNumber"]))
    assert [letters(event) for event in events] == ["abc", "bc"]


@pytest.mark.parametrize(
    "answer",
    [crash, lambda _: failing("unknown"), lambda _: failing(None), lambda _: {"batchItemFailures": [{"id": "1"}]}],
    ids=["error", "unknown", "null", "misnamed"],
)
def test_an_error_or_a_bad_identifier_fails_the_whole_batch(stream, answer):
    assert [letters(event) for event in drain(stream(ABC), 3, answer)] == ["abc", "abc"]


def test_a_retried_batch_is_cut_anew(stream):
    events = drain(stream(ABC), 3, lambda event: failing(event["Records"][1]["kinesis"]["sequenceNumber"]), size=2)
    assert [letters(event) for event in events] == ["ab", "bc"]


def test_a_batch_holds_one_shard(stream):
    events = drain(stream([Outgoing(b"x", str(key)) for key in range(40)], shards=2), 40)
    shards = [{record["eventID"].partition(":")[0] for record in event["Records"]} for event in events]
    assert sorted(map(tuple, shards)) == [("shardId-000000000000",), ("shardId-000000000001",)]


def test_an_event_stays_under_lambdas_limit(stream):
    events = drain(stream([Outgoing(b"x" * 800_000)] * 7), 7)
    assert len(events) > 1
    assert max(len(json.dumps(event)) for event in events) < MAX_EVENT_BYTES


def test_sqs_deletes_all_but_the_failed_message(emulator):
    sqs, url = emulator.client("sqs"), emulator.create_queue("letters", visibility_seconds=2)
    put_on_queue(sqs, url, [Outgoing(b"a", headers={"city": "Köln"}), Outgoing(b"b")])
    first, second = drain(queue_readers(sqs, url, 1), 2, lambda event: failing(event["Records"][0]["messageId"]))
    assert [record["body"] for record in first["Records"]] == ["a", "b"]
    (again,) = second["Records"]
    assert (again["body"], again["attributes"]["ApproximateReceiveCount"]) == ("a", "2")
    assert again["messageAttributes"]["city"]["stringValue"] == "Köln"
    counts = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    assert (counts["ApproximateNumberOfMessages"], counts["ApproximateNumberOfMessagesNotVisible"]) == ("0", "0")


def test_a_window_gathers_more_than_one_receive(emulator):
    sqs, url = emulator.client("sqs"), emulator.create_queue("many")
    put_on_queue(sqs, url, [Outgoing(b"x")] * 35)
    assert [len(event["Records"]) for event in drain(queue_readers(sqs, url, 1), 35, size=35, window=30)] == [35]


def second_message_fails(event):
    (lane,) = event["records"]
    return failing({"partition": lane, "offset": 1})


@pytest.mark.parametrize(
    ("provisioned", "answer", "expected"),
    [(True, second_message_fails, ["abc", "bc"]), (False, second_message_fails, ["abc"]), (False, crash, ["abc"] * 2)],
)
def test_kafka_heeds_a_partial_response_only_with_provisioned_pollers(broker, provisioned, answer, expected):
    put_on_topic(broker.address, "letters", ABC)
    reader = TopicReader(broker, "letters", "group", provisioned=provisioned)
    assert [letters(event) for event in drain([reader], 3, answer, size=3, window=30)] == expected


def test_a_kafka_group_resumes_after_its_commit(broker):
    put_on_topic(broker.address, "letters", ABC)
    drain([TopicReader(broker, "letters", "group")], 3)
    put_on_topic(broker.address, "letters", [Outgoing(b"d", headers={"city": "Kö"})])
    (event,) = drain([TopicReader(broker, "letters", "group")], 1)
    ((record,),) = event["records"].values()
    assert (letters(event), event["eventSource"]) == ("d", "SelfManagedKafka")
    assert "key" not in record
    assert record["headers"] == [{"city": [75, -61, -74]}]


def test_a_poller_that_crashes_is_reported(stream):
    with pytest.raises(StandInError, match=r"A poller stopped.*ZeroDivisionError"):
        drain(stream(ABC), 3, lambda event: 1 / 0)


def test_a_mapping_without_partial_responses_takes_a_list_of_failures_for_success(stream):
    (reader,) = stream(ABC)
    reader.settings = {}
    events = drain([reader], 3, lambda event: failing(event["Records"][1]["kinesis"]["sequenceNumber"]))
    assert [letters(event) for event in events] == ["abc"]


def test_kinesis_halves_a_batch_after_an_error_if_its_mapping_says_so(stream):
    (reader,) = stream([*ABC, Outgoing(b"d", "key")])
    reader.settings = {"BisectBatchOnFunctionError": True}
    assert [letters(event) for event in drain([reader], 4, crash)] == ["abcd", "ab", "cd"]
