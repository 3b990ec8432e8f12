from functools import partial

import pytest

pytest.register_assert_rewrite("tests.conformance.running")

from tests.conformance.running import RunningRoute  # noqa: E402


@pytest.fixture
def start(tmp_path):
    """Starts a route in a world of its own, from the harnesses of a source, a sink and any filters."""
    return partial(RunningRoute, tmp_path / "orders.toml")
