"""Every source and sink has its file in the command."""

import inspect
import subprocess
import sys

import pytest

from headrace.model.loading import component_names, load_subclass
from headrace_cli.sinks.base import CliSink
from headrace_cli.sources import source_class
from headrace_cli.sources.base import CliSource

BASES = {"sources": CliSource, "sinks": CliSink}
MODULES = {f"headrace_cli.{kind}.{name}": base for kind, base in BASES.items() for name in component_names(kind)}
LOCAL_EXTRA = {"awslambdaric", "confluent_kafka", "ministack", "psutil", "trustme"}


def imported_by(modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split())


@pytest.mark.parametrize("module", MODULES)
def test_a_component_has_its_file_with_every_method(module):
    part = load_subclass(module, MODULES[module])
    assert not inspect.isabstract(part), f"{module} lacks {sorted(part.__abstractmethods__)}"


@pytest.mark.parametrize("name", component_names("sources"))
def test_a_source_says_what_records_are_put_into(name):
    assert source_class(name).noun


def test_try_and_doctor_reach_every_component_without_the_local_extra():
    assert imported_by(MODULES) & {*LOCAL_EXTRA, "aws_cdk"} == set()


def test_help_loads_nothing_of_the_function_or_of_aws():
    assert imported_by(["headrace_cli.main"]) & {"headrace", "headrace_cdk", "botocore", "msgspec"} == set()
