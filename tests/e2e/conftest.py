import pytest

from headrace_cli.local.airflow_install import DEFAULT_VERSION
from tests.e2e.rig import running_rig

OLDER = [pytest.param(version, marks=pytest.mark.optin) for version in ("3.0.6", "2.11.2")]


@pytest.fixture(scope="package", params=[DEFAULT_VERSION, *OLDER])
def shared_rig(request, tmp_path_factory):
    """One Airflow for all the tests here. `pytest -m optin tests/e2e` runs them on the older releases."""
    with running_rig(tmp_path_factory.mktemp("e2e"), request.param) as running:
        yield running


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    shared_rig.stop_routes()
