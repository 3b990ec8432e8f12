"""A topic that is created anew, or whose log is truncated, has new records at old offsets."""

import pytest

from headrace.model.errors import BatchIncomplete
from headrace.testing import Message, kafka_event, kinesis_event
from tests.function.routes import ASSET, DAG_RUN, DONE, KAFKA, KINESIS, both_airflows, failed, in_asset, in_runs


def written(values, at):
    return kafka_event([Message(value, timestamp=at) for value in values])


@both_airflows
@pytest.mark.parametrize("per", ["batch", "record"])
@pytest.mark.parametrize("seconds_later", [0, 1, -3600])
def test_an_old_runs_409_does_not_pass_for_the_delivery_of_other_records(world, deploy, per, seconds_later):
    start = world.clock.now()
    deploy(KAFKA, DAG_RUN, f'per = "{per}"')(written("abc", start))
    for _ in range(2):
        world.dynamodb.items.clear()
        assert deploy(KAFKA, DAG_RUN, f'per = "{per}"')(written("wxyz", start + seconds_later)) == DONE
    assert [value for run in in_runs(world) for value in run] == list("abcwxyz")


@pytest.mark.parametrize(("seconds_later", "runs"), [(0, [["a"]]), (1, [["a"], ["a"]])])
def test_a_run_of_the_first_release_is_told_apart_by_its_timestamps(world, deploy, seconds_later, runs):
    start = world.clock.now()
    deploy(KAFKA, DAG_RUN)(written("a", start))
    del world.airflow.runs[0]["conf"]["headrace"]["origin"]
    world.dynamodb.items.clear()
    deploy(KAFKA, DAG_RUN)(written("a", start + seconds_later))
    assert in_runs(world) == runs


def test_new_records_at_old_offsets_stop_the_lane_however_soon_they_come(world, deploy):
    function, start = deploy(KAFKA, ASSET), world.clock.now()
    function(written("abc", start))
    with pytest.raises(BatchIncomplete):
        function(written("xyz", start + 0.001))
    assert (in_asset(world), world.counts["StoppedLanes"]) == (list("abc"), 1)
    assert "truncated" in str(world.log)


def test_a_later_timestamp_on_a_record_that_the_sink_never_wanted_stops_no_lane(world, deploy):
    """It was acknowledged during a pause, and so no checkpoint has seen its time."""
    function, now = deploy(KINESIS, ASSET, "where = \"data == 'wanted'\""), world.clock.now()
    wanted = Message("wanted", timestamp=now)
    both = kinesis_event([Message("other", timestamp=now + 0.003), wanted])
    world.airflow.dags["consumer"]["is_paused"] = True
    assert failed(function(both)) == [1]
    world.airflow.dags["consumer"]["is_paused"] = False
    world.clock.sleep(10)
    assert [function(kinesis_event([wanted], start=1)), function(both)] == [DONE, DONE]
    assert in_asset(world) == ["wanted"]
