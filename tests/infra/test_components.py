"""Every installed source and sink has its file in the CDK, and that file has all that the construct calls."""

import inspect
import subprocess
import sys

import pytest

from headrace.model.loading import component_names, load_subclass
from headrace_cdk.sinks.base import SinkInfra
from headrace_cdk.sources.base import SourceInfra
from tests.infra.support import ROUTES

BASES = {"sources": SourceInfra, "sinks": SinkInfra}
COMPONENTS = [(kind, name) for kind in BASES for name in component_names(kind)]


@pytest.mark.parametrize(("kind", "name"), COMPONENTS)
def test_a_component_has_its_file_and_every_method(kind, name):
    infra, base = load_subclass(f"headrace_cdk.{kind}.{name}", BASES[kind]), BASES[kind]
    assert infra.__abstractmethods__ == set()
    # A misspelt method would leave the default in force.
    inherited = {member for parent in infra.__mro__[1:] for member in vars(parent)}
    assert [member for member in vars(infra) if not member.startswith("_") and member not in inherited] == []
    for member, method in inspect.getmembers(base, inspect.isfunction):
        assert list(inspect.signature(getattr(infra, member)).parameters) == list(inspect.signature(method).parameters)


def test_checking_a_route_and_all_else_that_the_command_does_leaves_the_cdk_unloaded():
    modules = ["deployed", "settings", *(f"{kind}.{name}" for kind, name in COMPONENTS)]
    code = f"""
import pathlib, sys, {", ".join(f"headrace_cdk.{module}" for module in modules)}
from headrace_cdk import checks, mappings, outage
for file in checks.check_files(pathlib.Path(sys.argv[1]).glob("*.toml")).files:
    mappings.mapping_settings(file.route), outage.retry_seconds(file.route)
print(file.path.suffix, "aws_cdk" in sys.modules, "jsii" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code, ROUTES], text=True) == ".toml False False\n"
