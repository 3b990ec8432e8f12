import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace

from headrace.task import records
from headrace.testing import kafka_event, kinesis_event
from tests.function.routes import ASSET, ASSET_NAME, KAFKA, KINESIS, SWEEP


def context_of(extras, key="triggering_asset_events"):
    events = [SimpleNamespace(timestamp=time, extra=extra) for time, extra in enumerate(extras)]
    return {key: {ASSET_NAME: events[::-1]}}


def test_records_come_decoded_and_in_order_without_wake_ups(world, deploy):
    function = deploy(KINESIS, ASSET)
    for number, value in enumerate(['{"n": 0.12345678901234567890}', "text", b"\xff"]):
        function(kinesis_event([value], start=number))
    world.airflow.schedule()
    function(SWEEP)
    extras = world.airflow.extras(ASSET_NAME)
    assert len(extras) == 4
    for key in ("triggering_asset_events", "triggering_dataset_events"):
        assert list(records(context_of(extras, key))) == [{"n": Decimal("0.12345678901234567890")}, "text", b"\xff"]


def test_a_value_that_looks_like_a_batch_or_a_pointer_stays_what_it_is(world, deploy):
    values = [{"message_batch": [1]}, ["software.amazon.payloadoffloading.PayloadS3Pointer", {"s3Key": "k"}]]
    module = "import json\ndef step(message):\n    return json.loads(message.value())"
    deploy(KAFKA, 'apply_function = "steps.step"', ASSET, module=module)(kafka_event(values))
    assert list(records(context_of(world.airflow.extras(ASSET_NAME)))) == values


def test_a_large_record_is_fetched_from_the_bucket(world, deploy, monkeypatch):
    monkeypatch.setattr("boto3.client", lambda service: world.s3)
    deploy(KINESIS, ASSET)(kinesis_event([1, {"text": "x" * 4_000_000}, 3]))
    assert list(records(context_of(world.airflow.extras(ASSET_NAME)))) == [1, {"text": "x" * 4_000_000}, 3]
    assert world.counts["OversizedRecords"] == 1


def test_a_watchers_events_are_read_too_and_assets_can_be_told_apart():
    context = context_of([{"payload": {"message_batch": [{"MessageId": "m", "Body": "1"}]}}, {"payload": "2"}, {}])
    assert list(records(context, SimpleNamespace(name="orders", uri=f"{ASSET_NAME}/"))) == [1, 2]
    assert list(records(context, "another")) == []


def test_it_imports_nothing_heavy():
    code = "import sys, headrace.task; print(*{'boto3', 'msgspec', 'aws_lambda_powertools'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_nan_as_python_writes_it_is_a_number_inside_a_record(world, deploy):
    deploy(KINESIS, ASSET)(kinesis_event(['{"ratio": Infinity}', "NaN"]))
    assert list(records(context_of(world.airflow.extras(ASSET_NAME)))) == [{"ratio": float("inf")}, "NaN"]
