"""The Kafka source."""

import pytest

from headrace.model.errors import BatchIncomplete
from headrace.testing import kafka_event
from tests.fakes.airflow_fronts import mwaa_error
from tests.fakes.errors import refused
from tests.function.routes import (
    ASSET,
    DONE,
    KAFKA,
    POST_EVENT,
    PROVISIONED,
    failed,
    in_asset,
)
from tests.function.sources.payloads import payloads


def test_kafka_gives_an_event_for_each_value_and_drops_tombstones(world, deploy):
    assert deploy(KAFKA, ASSET)(kafka_event(['{"i": 0}', None, "Köln"])) == DONE
    assert payloads(world) == ['{"i": 0}', "Köln"]
    assert world.counts["RecordsFiltered"] == 1


@pytest.mark.parametrize(
    ("batch", "expected"),
    [("false", [{"i": 0}, True]), ("true", [{"status": "success", "message_batch": [{"i": 0}, True]}])],
)
def test_kafka_gives_the_functions_result(world, deploy, batch, expected):
    module = "import json\ndef step(message):\n    return json.loads(message.value())"
    function = deploy(KAFKA, 'apply_function = "steps.step"', ASSET, f"batch = {batch}", module=module)
    assert function(kafka_event([{"i": 0}, False, True])) == DONE
    assert payloads(world) == expected


def test_kafka_raises_where_lambda_would_ignore_the_list(world, deploy):
    world.fail("GET /version", refused(), times=-1)
    with pytest.raises(BatchIncomplete):
        deploy(KAFKA, ASSET)(kafka_event([1]))
    answer = deploy(KAFKA, PROVISIONED, ASSET)(kafka_event([1], start=7))
    assert answer == {"batchItemFailures": [{"itemIdentifier": {"partition": "topic-0", "offset": 7}}]}


def test_a_self_managed_cluster_keeps_its_checkpoints_when_its_brokers_change(world, deploy):
    records, function = kafka_event([1])["records"], deploy(KAFKA, ASSET)
    for brokers in ("a:9092", "b:9092,a:9092"):
        assert function({"eventSource": "SelfManagedKafka", "bootstrapServers": brokers, "records": records}) == DONE
    assert in_asset(world) == [1]


def test_an_undecodable_record_is_a_dead_letter_before_the_next_arrives(world, deploy):
    assert deploy(KAFKA, ASSET)(event := kafka_event([1, b"\xff\xfe", 3])) == DONE
    assert in_asset(world) == [1, 3]
    writes = [call.name for call in world.calls if call.name in (POST_EVENT, "s3.put_object")]
    assert writes == [POST_EVENT, "s3.put_object", POST_EVENT]
    (letter,) = world.dead_letters()
    assert letter["event"]["records"] == {"topic-0": [event["records"]["topic-0"][1]]}
    assert (letter["sink"], "not UTF-8" in letter["reason"]) == ("main", True)


def test_offsets_after_a_refusal_stay_unacknowledged(world, deploy):
    """Reported in apache/airflow#31795."""
    function = deploy(KAFKA, PROVISIONED, ASSET)
    world.fail(POST_EVENT, mwaa_error(400), when=lambda call: call.request["Body"]["extra"]["payload"] == "11")
    assert failed(function(kafka_event([10, 11, 12], start=10))) == [11, 12]
    assert in_asset(world) == [10]
    assert function(kafka_event([10, 11, 12], start=10)) == DONE
    assert in_asset(world) == [10, 11, 12]
