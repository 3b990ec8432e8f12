"""Values that a DAG run's conf cannot carry to its task."""

import pytest

from headrace.testing import kafka_event
from tests.function.routes import DAG_RUN, DONE, KAFKA, in_runs


@pytest.mark.parametrize("number", ["1e20", "-1e19", "[1.5e300]"])
def test_a_number_that_postgres_returns_as_a_huge_integer_never_goes_into_a_conf(world, deploy, number):
    function = deploy(KAFKA, DAG_RUN, '[[filters]]\ntype = "Map"\nexpression = "data"')
    assert function(kafka_event([f'{{"n": {number}}}', '{"n": 1e18}'])) == DONE
    assert in_runs(world) == [[{"n": 1e18}]]
    assert "beyond 64 bits" in world.dead_letters()[0]["reason"]
