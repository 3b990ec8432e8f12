"""A list of failed records acknowledges them all under a mapping that ignores it, whatever the route file says."""

import pytest

from headrace.model.errors import BatchIncomplete
from headrace.testing import kafka_event
from tests.fakes.errors import aws_error, refused, timed_out
from tests.function.routes import ASSET, DONE, KAFKA, POST_EVENT, PROVISIONED, failed, in_asset

LIST_MAPPINGS = "lambda.list_event_source_mappings"
ON_DEMAND = {"FunctionResponseTypes": []}


@pytest.fixture
def function(world, deploy):
    """Of a route with provisioned pollers, whose sink takes only the first record."""
    world.fail(POST_EVENT, refused(), times=-1, when=lambda call: world.airflow.events)
    return deploy(KAFKA, PROVISIONED, ASSET)


def assert_raises(function):
    with pytest.raises(BatchIncomplete):
        function(kafka_event([1, 2]))


@pytest.mark.parametrize("change", [ON_DEMAND, {"State": "Updating"}, {"Topics": ["another"]}], ids=str)
def test_code_that_is_ahead_of_its_mapping_fails_the_whole_batch(world, function, change):
    world.lambda_api.mappings[0] |= change
    assert_raises(function)
    world.heal()
    assert function(kafka_event([1, 2])) == DONE
    assert in_asset(world) == [1, 2]


def test_a_mapping_that_is_changed_back_is_noticed_by_the_very_next_answer(world, function):
    assert failed(function(kafka_event([1, 2]))) == [1]
    world.lambda_api.mappings[0] |= ON_DEMAND
    assert_raises(function)


def test_the_pollers_get_time_to_follow_a_changed_mapping(world, function):
    world.clock.time = world.lambda_api.mappings[0]["LastModified"].timestamp() + 14 * 60
    assert_raises(function)
    world.clock.sleep(120)
    assert failed(function(kafka_event([1, 2]))) == [1]


def test_every_mapping_of_the_topic_must_heed_the_list(world, function):
    (mapping,) = world.lambda_api.mappings
    world.lambda_api.mappings += [mapping | {"Topics": ["another"]}, mapping | ON_DEMAND]
    assert_raises(function)


@pytest.mark.parametrize("error", [timed_out(), aws_error("AccessDeniedException"), aws_error("TooManyRequests")])
def test_without_an_answer_from_lambda_the_batch_fails_and_lambda_is_left_alone_for_a_while(world, function, error):
    world.fail(LIST_MAPPINGS, error, times=-1)
    for _ in range(3):
        assert_raises(function)
    assert len(world.called(LIST_MAPPINGS)) == 1


def test_lambda_is_asked_only_about_a_failure_under_provisioned_pollers(world, deploy):
    assert deploy(KAFKA, PROVISIONED, ASSET)(kafka_event([0], start=0, partition=1)) == DONE
    world.fail(POST_EVENT, refused(), times=-1)
    assert_raises(deploy(KAFKA, ASSET))
    assert world.called(LIST_MAPPINGS) == []
