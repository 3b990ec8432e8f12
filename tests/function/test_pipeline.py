"""Formats and filters behind real sources and before real sinks."""

import gzip
import json
import sys

import pytest

from headrace.model import counters
from headrace.model.errors import BatchIncomplete
from headrace.testing import kafka_event, kinesis_event, sqs_event
from tests.fakes.errors import aws_error
from tests.fakes.world import Killed, World
from tests.function.decoders.avro_samples import SIMPLE
from tests.function.filters.blockchain import event, point

KAFKA = '[source]\ntype = "Kafka"\nbootstrap_servers = "b1:9092"\ntopics = "topic"\n'
KINESIS = '[source]\ntype = "Kinesis"\nstream_name = "stream"\n'
SQS = '[source]\ntype = "Sqs"\nqueue_name = "queue"\n'
BUFFER = '[[filters]]\ntype = "RollbackBuffer"\nmin_depth = 1\n'
ASSET = '[[sink]]\ntype = "AirflowAsset"\nname = "asset"\nmwaa_environment = "analytics"\nasset = "out"\n'
QUEUE = '[[sink]]\ntype = "AwsSqs"\nqueue_name = "out.fifo"\n'
DONE = {"batchItemFailures": []}


@pytest.fixture
def world(tmp_path, monkeypatch):
    def deploy(route, **files):
        for name, text in {"r.toml": route, **files}.items():
            (tmp_path / name).write_text(text)
        return world.function(tmp_path / "r.toml")

    monkeypatch.setattr(sys, "path", [*sys.path])
    world = World()
    world.airflow.add_asset("out")
    world.deploy = deploy
    world.payloads = lambda: [extra["payload"] for extra in world.airflow.extras("out")]
    yield world
    sys.modules.pop("checks", None)


def with_function(world, code):
    return world.deploy(f'{KAFKA}apply_function = "checks.f"\n{ASSET}', **{"checks.py": code})


def test_signed_and_repeated_kafka_headers(world):
    """Reported in aws-powertools/powertools-lambda-python#6862."""
    batch = kafka_event([b"x"])
    batch["records"]["topic-0"][0]["headers"] = [{"city": [75, -61, -74, 108, 110]}, {"city": [65]}]
    code = "def f(message): return [[name, value.decode()] for name, value in message.headers()]"
    assert with_function(world, code)(batch) == DONE
    assert world.payloads() == [[["city", "Köln"], ["city", "A"]]]


def test_results_that_airflow_cannot_carry(world):
    code = "def f(message): return [{'v': float('nan')}, {'v': '\\ud800'}, {'v': 2**64}, {'v': 1}][message.offset()]"
    assert with_function(world, code)(kafka_event([b"x"] * 4)) == DONE
    reasons = [letter["reason"] for letter in sorted(world.dead_letters(), key=lambda letter: letter["position"])]
    for cause, reason in zip(("NaN", "surrogate", "64 bits"), reasons, strict=True):
        assert cause in reason
    assert world.payloads() == [{"v": 1}]


def test_a_failed_import_acknowledges_nothing(world):
    with pytest.raises(BatchIncomplete):
        with_function(world, "import pandsa")(kafka_event([b"1", b"2"]))
    assert (world.payloads(), world.dead_letters()) == ([], [])
    assert "requirements.txt" in str(world.log)


def test_a_functions_exception_is_not_logged(world):
    assert (
        with_function(world, "def f(message): return int(message.value())")(kafka_event([b"card 4111", b"2"])) == DONE
    )
    assert "4111" in world.dead_letters()[0]["detail"]
    assert "card 4111" not in str(world.log)
    assert world.payloads() == [2]


@pytest.mark.parametrize(("framing", "bodies", "bad"), [("confluent", ['{"id":7,"s":"ok"}'], 0), ("none", [], 1)])
def test_avro_framing(world, framing, bodies, bad):
    """Reported in aws-powertools/powertools-lambda-typescript#5278."""
    route = f'{KAFKA}decode = [{{type = "avro", schema = "r.avsc", framing = "{framing}"}}]\n{QUEUE}'
    function = world.deploy(route, **{"r.avsc": json.dumps(SIMPLE)})
    assert function(kafka_event([bytes.fromhex("00 00000001 0e046f6b"), None])) == DONE
    assert world.sqs.bodies("out.fifo") == bodies
    assert ["left over" in letter["reason"] for letter in world.dead_letters()] == [True] * bad


def test_the_s3_test_event_is_acknowledged_and_counted(world):
    """Reported in quiltdata/quilt#5162."""
    function = world.deploy(f'{SQS}decode = ["s3_event"]\n{ASSET}')
    assert function(sqs_event(['{"Service":"Amazon S3","Event":"s3:TestEvent"}'])) == DONE
    assert (world.payloads(), world.dead_letters(), world.counts[counters.FILTERED]) == ([], [], 1)


def test_message_filtering_sees_the_body_before_it_is_decoded(world):
    keys = 'decode = ["sns"]\nmessage_filtering = "jsonpath"\nmessage_filtering_config = "Subject"\n'
    notices = [{"Type": "Notification", "Message": "1", "Subject": "s"}, {"Type": "Notification", "Message": "2"}]
    assert world.deploy(SQS + keys + QUEUE)(sqs_event(notices)) == DONE
    assert world.sqs.bodies("out.fifo") == ["1"]


def test_numbers_reach_the_queue_as_they_were_written(world):
    lines = ['{"id": 123456789012345678901234567890}', '{"price": 0.10000000000000000001, "rate": 1.10}']
    function = world.deploy(f'{KINESIS}decode = ["gzip", "lines"]\n{QUEUE}')
    assert function(kinesis_event([b"not gzip", gzip.compress("\r\n\r\n".join(lines).encode("utf-8-sig"))])) == DONE
    assert world.sqs.bodies("out.fifo") == lines
    assert world.dead_letters()[0]["reason"].startswith("gzip: the record is not gzip")


BLOCKS = [event("apply", point(slot)).decode() for slot in range(5)]


@pytest.mark.parametrize(
    ("source", "build"),
    [
        (KINESIS, kinesis_event),
        (f"{KAFKA}provisioned_pollers = 1\n", kafka_event),
        (SQS.replace('"queue"', '"in.fifo"'), lambda records, **at: sqs_event(records, queue="in.fifo", **at)),
    ],
    ids=["kinesis", "kafka", "fifo"],
)
def test_released_blocks_wait_for_the_slowest_sink(world, source, build):
    route = source + BUFFER + ASSET + QUEUE
    assert world.deploy(route)(build(BLOCKS[:1])) == DONE
    world.fail("dynamodb.put_item", Killed(), stored=True)
    with pytest.raises(Killed):
        world.deploy(route)(build(BLOCKS[1:3], start=1))
    world.fail("sqs.send_message_batch", aws_error("AccessDenied"), times=-1)
    assert world.deploy(route)(build(BLOCKS[1:4], start=1)) != DONE
    world.heal()
    assert world.deploy(route)(build(BLOCKS[1:5], start=1)) == DONE
    assert world.sqs.bodies("out.fifo") == BLOCKS[:4]
    assert sum(extra["headrace"]["records"] for extra in world.airflow.extras("out")) == 4
