import pytest

from headrace_cli.local.airflow_install import DEFAULT_VERSION
from tests.e2e.rig import running_rig
from tests.e2e.variants import VARIANTS


def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("--airflow")
    if chosen not in (None, "all", *VARIANTS):
        raise pytest.UsageError(f"There is no Airflow {chosen!r} to test on. Choose all, {', '.join(VARIANTS)}.")
    left_out = {item for item in items if "shared_rig" in item.fixturenames and not is_wanted(item, chosen)}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def is_wanted(item, chosen):
    variant = item.callspec.params["shared_rig"]
    if (only := item.get_closest_marker("only_on")) and variant not in only.args:
        return False
    if chosen:
        return chosen in ("all", variant)
    return variant == DEFAULT_VERSION or (variant == "3.4.0" and bool(item.get_closest_marker("audit")))


@pytest.fixture(scope="package", params=list(VARIANTS))
def shared_rig(request, tmp_path_factory):
    """One Airflow of each variant for all the tests here."""
    with running_rig(tmp_path_factory.mktemp("e2e"), VARIANTS[request.param]) as running:
        yield running


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    shared_rig.stop_routes()
