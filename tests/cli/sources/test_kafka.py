"""What `doctor` says of a cluster and its mappings, and how the local mapping reads a topic."""

import pytest

from headrace.sources.kafka.config import KafkaSource
from headrace_cli.local.broker import Broker
from headrace_cli.local.inlet import Inlet
from headrace_cli.local.producers import Outgoing
from headrace_cli.local.reader import PARTIAL_RESPONSES
from headrace_cli.sources.kafka import TopicReader
from tests.cli.diagnosis import BROKERS, troubles
from tests.cli.polling import ABC, crash, drain, failing, letters
from tests.cli.support import ASSET, write_route

LETTERS = KafkaSource(topics=("letters",))


@pytest.fixture
def broker():
    with Broker() as running:
        yield running


def test_kafka_has_a_mapping_for_each_topic(aws, mappings):
    aws.airflow.add_asset("orders")
    web, app = mappings(BROKERS, ASSET, "batch = true")
    web["DestinationConfig"] = {"OnFailure": {"Destination": "arn:aws:s3:::bucket"}}
    app["Topics"] = ["old"]

    capped, missing, extra = troubles(code=1)

    assert "the mapping of web has a failure destination" in capped
    assert "the mapping of app is missing" in missing
    assert "also reads old" in extra


def test_a_kafka_secret_in_another_region_is_a_problem(aws):
    aws.airflow.add_asset("orders")
    secret = 'secret = "arn:aws:secretsmanager:eu-west-1:000000000000:secret:kafka-AbCdEf"'
    write_route(BROKERS, secret, ASSET, "batch = true")
    (trouble,) = troubles(code=1)
    assert trouble.startswith("source: problem: its secret is in eu-west-1")


def second_message_fails(event):
    (lane,) = event["records"]
    return failing({"partition": lane, "offset": 1})


@pytest.mark.parametrize(
    ("provisioned", "answer", "expected"),
    [(True, second_message_fails, ["abc", "bc"]), (False, second_message_fails, ["abc"]), (False, crash, ["abc"] * 2)],
)
def test_kafka_heeds_a_partial_response_only_with_provisioned_pollers(broker, provisioned, answer, expected):
    Inlet("kafka", broker.address, ("letters",)).send(ABC)
    reader = TopicReader(broker, LETTERS, "letters", "group")
    reader.settings = PARTIAL_RESPONSES if provisioned else {}
    assert [letters(event) for event in drain([reader], 3, answer, size=3, window=30)] == expected


def test_a_kafka_group_resumes_after_its_commit(broker):
    Inlet("kafka", broker.address, ("letters",)).send(ABC)
    drain([TopicReader(broker, LETTERS, "letters", "group")], 3)
    Inlet("kafka", broker.address, ("letters",)).send([Outgoing(b"d", headers={"city": "Kö"})])
    (event,) = drain([TopicReader(broker, LETTERS, "letters", "group")], 1)
    ((record,),) = event["records"].values()
    assert (letters(event), event["eventSource"]) == ("d", "SelfManagedKafka")
    assert "key" not in record
    assert record["headers"] == [{"city": [75, -61, -74]}]
