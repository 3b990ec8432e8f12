"""The AirflowAsset sink."""

import base64
import json

import pytest

from headrace.testing import kafka_event, kinesis_event, sqs_event
from tests.fakes.airflow_fronts import mwaa_error
from tests.fakes.world import BUCKET
from tests.function.routes import (
    ASSET,
    ASSET_NAME,
    DAG_RUN,
    DONE,
    KAFKA,
    KINESIS,
    POST_EVENT,
    SQS,
    both_airflows,
    in_asset,
    in_runs,
    values_in,
)


@pytest.mark.parametrize(("source", "build"), [(KINESIS, kinesis_event), (SQS, sqs_event)])
def test_events_stay_under_their_limit_and_a_larger_record_travels_alone(world, deploy, source, build):
    values = ["ä" * 100] * 30 + ["x" * 9000] + ["y"] * 30
    assert deploy(source, ASSET, "max_event_bytes = 5000")(build(values)) == DONE
    assert in_asset(world) == values
    sizes = {len(json.dumps(extra)): values_in(extra) for extra in world.airflow.extras(ASSET_NAME)}
    assert [held for size, held in sizes.items() if size > 5000] == [["x" * 9000]]


def test_a_record_above_four_megabytes_goes_to_airflow_by_pointer(world, deploy):
    assert deploy(KINESIS, ASSET)(kinesis_event([b"x" * 3_100_000])) == DONE
    (extra,) = world.airflow.extras(ASSET_NAME)
    _, pointer = json.loads(base64.b64decode(extra["payload"]["message_batch"][0]["Data"]))
    assert extra["headrace"]["large"] == f"s3://{BUCKET}/{pointer['s3Key']}"
    assert world.s3.objects[BUCKET, pointer["s3Key"]] == b"x" * 3_100_000


def test_a_proxys_413_splits_the_event_and_makes_no_dead_letter(world, deploy):
    world.fail(POST_EVENT, mwaa_error(413), times=-1, when=lambda call: len(json.dumps(call.request)) > 3000)
    assert deploy(KINESIS, ASSET)(kinesis_event(range(100))) == DONE
    assert (in_asset(world), world.dead_letters()) == (list(range(100)), [])


@pytest.mark.parametrize("world", [2], indirect=True)
@pytest.mark.parametrize("sink", [ASSET, DAG_RUN], ids=["asset", "run"])
def test_a_full_event_stays_under_the_size_at_which_airflow_2_fails(world, deploy, sink):
    values = [f"{number:04}" + "x" * 10_000 for number in range(150)]
    assert deploy(KINESIS, sink)(kinesis_event(values)) == DONE
    assert in_asset(world) + [value for run in in_runs(world) for value in run] == values


@both_airflows
def test_the_asset_is_matched_exactly_and_looked_up_again(world, deploy):
    """Reported in apache/airflow#53615."""
    for number in range(150):
        world.airflow.add_asset(f"orders_{number}")
    world.airflow.add_asset("orders")
    function = deploy(KINESIS, ASSET.replace(ASSET_NAME, "orders"))
    assert function(kinesis_event([1])) == DONE
    world.airflow.add_asset("orders")
    assert function(kinesis_event([2], start=1)) == DONE
    assert in_asset(world, "orders") == [1, 2]
    assert len(world.airflow.events) == 2


def test_values_that_airflow_cannot_carry_are_dead_letters(world, deploy):
    """Reported in apache/airflow#70385."""
    module = "def step(message):\n    return {'v': [float('nan'), '\\ud800', 2**64, 'good'][message.offset()]}"
    function = deploy(KAFKA, 'apply_function = "steps.step"', ASSET, module=module)
    assert function(kafka_event("abcd")) == DONE
    reasons = [letter["reason"] for letter in sorted(world.dead_letters(), key=lambda letter: letter["position"])]
    assert [word in reason for word, reason in zip(["NaN", "surrogate", "64 bits"], reasons, strict=True)] == [True] * 3
    assert in_asset(world) == [{"v": "good"}]
