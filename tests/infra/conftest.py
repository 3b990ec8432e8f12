from pathlib import Path

import pytest

from tests.infra.support import synthesise


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory):
    """The stacks of tests/infra/routes, which has every kind of source, sink and login."""
    folder = Path(__file__).parent / "routes"
    return synthesise(folder, tmp_path_factory.mktemp("catalogue"), alarm_emails=["oncall@example.com"])
