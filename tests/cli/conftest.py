import os
import sys
from functools import cache

import botocore.session
import pytest

from headrace_cli.local.emulator import Emulator
from tests.cli.deployment import Deployment

_shared_loader = cache(botocore.session.create_loader)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty current folder, none of the developer's AWS settings, and no user's module left imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    with Emulator(tmp_path_factory.mktemp("emulator")) as emulator:
        yield emulator


@pytest.fixture
def aws(emulator, monkeypatch, project):
    # Each command makes a session, and parsing AWS's service models anew would take most of the tests' time.
    monkeypatch.setattr(botocore.session, "create_loader", _shared_loader)
    with Deployment(emulator, monkeypatch) as deployment:
        yield deployment
