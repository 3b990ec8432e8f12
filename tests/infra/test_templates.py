"""No template changes by accident. snapshots.py says how to accept a change that is meant."""

import pytest

from tests.infra.snapshots import assert_as_in_snapshot

pytestmark = pytest.mark.slow


def test_the_stacks_of_every_kind_of_route_are_as_in_the_snapshot(catalogue):
    assert_as_in_snapshot(catalogue, "routes")


@pytest.mark.parametrize(
    "name", ["objects_of_another_stack", "queue_of_the_same_stack", "serverless_cluster", "brokers_in_a_vpc"]
)
def test_a_stack_that_gives_the_construct_its_own_objects_is_as_in_the_snapshot(own_app, name):
    assert_as_in_snapshot(own_app(name).assembly, name)
