import sys

import pytest

from tests.fakes.world import World
from tests.function.routes import ASSET_NAME


@pytest.fixture(params=[3])
def world(request):
    world = World(airflow_major=request.param)
    world.airflow.add_asset(ASSET_NAME)
    return world


@pytest.fixture
def airflow(world, request):
    """The parameter is its minor version."""
    world.airflow.minor = request.param
    return world.airflow


@pytest.fixture
def deploy(world, tmp_path):
    """Starts the function of a route that is given as pieces of TOML. `module` becomes `steps.py` beside it."""

    def deploy(*pieces, module=None):
        if module is not None:
            sys.modules.pop("steps", None)
            (tmp_path / "steps.py").write_text(module)
        (tmp_path / "orders.toml").write_text("\n".join(pieces))
        return world.function(tmp_path / "orders.toml")

    search_path, writes_bytecode = list(sys.path), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    yield deploy
    sys.modules.pop("steps", None)
    sys.path[:], sys.dont_write_bytecode = search_path, writes_bytecode
