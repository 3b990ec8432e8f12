"""The AirflowDagRun sink."""

import pytest

from headrace.testing import kafka_event, kinesis_event
from tests.fakes.errors import timed_out
from tests.function.routes import (
    DAG_RUN,
    DONE,
    KAFKA,
    KINESIS,
    POST_RUN,
    PROVISIONED,
    both_airflows,
    failed,
    in_runs,
)


@pytest.mark.parametrize("number", ["1e20", "-1e19", "[1.5e300]"])
def test_a_number_that_postgres_returns_as_a_huge_integer_never_goes_into_a_conf(world, deploy, number):
    function = deploy(KAFKA, DAG_RUN, '[[filters]]\ntype = "Map"\nexpression = "data"')
    assert function(kafka_event([f'{{"n": {number}}}', '{"n": 1e18}'])) == DONE
    assert in_runs(world) == [[{"n": 1e18}]]
    assert "beyond 64 bits" in world.dead_letters()[0]["reason"]


@pytest.mark.parametrize("value", ["{'v': 'a\\0'}", "{'__type': 1}", "{'v': Decimal('0.12345678901234567890')}"])
def test_what_a_conf_cannot_hold_is_not_sent(world, deploy, value):
    module = f"from decimal import Decimal\ndef step(message):\n    return {value}"
    assert deploy(KAFKA, 'apply_function = "steps.step"', DAG_RUN, module=module)(kafka_event([1])) == DONE
    assert (world.called(POST_RUN), len(world.dead_letters())) == ([], 1)


def test_a_run_for_each_record_has_a_repeatable_id(world, deploy):
    """Reported in apache/airflow#55956."""
    function = deploy(KINESIS, DAG_RUN, 'per = "record"')
    assert function(kinesis_event([1, 2, 3, 4])) == DONE
    assert in_runs(world) == [[1], [2], [3], [4]]
    ids = [run["dag_run_id"] for run in world.airflow.runs]
    world.dynamodb.items.clear()
    assert function(kinesis_event([1, 2, 3, 4])) == DONE
    assert [run["dag_run_id"] for run in world.airflow.runs] == ids


@both_airflows
def test_records_with_one_timestamp_make_two_runs(world, deploy):
    """Reported in apache/airflow#28486."""
    function = deploy(KINESIS, DAG_RUN, 'per = "record"')
    assert function(kinesis_event([1, 2])) == DONE
    assert function(kinesis_event([1])) == DONE
    assert in_runs(world) == [[1], [2]]


@both_airflows
@pytest.mark.parametrize("checkpoint_survives", [True, False])
def test_a_run_counts_only_for_the_records_in_its_receipt(world, deploy, checkpoint_survives):
    """Reported in apache/iggy#3716."""
    function = deploy(KAFKA, PROVISIONED, DAG_RUN)
    world.fail(POST_RUN, timed_out(), stored=True)
    world.fail("GET /dags/consumer/dagRuns", timed_out(), times=-1)
    assert failed(function(kafka_event(range(5)))) == [0, 1, 2, 3, 4]
    world.heal()
    world.clock.sleep(60)
    if not checkpoint_survives:
        world.dynamodb.items.clear()
    assert function(kafka_event(range(8))) == DONE
    assert in_runs(world) == [[0, 1, 2, 3, 4], [5, 6, 7]]
