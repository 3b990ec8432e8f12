"""A source, sink or filter that lacks a part fails here, and not in a deployment."""

import inspect
from importlib import import_module
from pathlib import Path

import pytest

from headrace.config.table import Table
from headrace.filters.base import Filter
from headrace.filters.config import FilterConfig
from headrace.model.loading import load_subclass
from headrace.sinks.base import IdempotentSink, ReadBackSink, Sink
from headrace.sinks.config import SinkConfig
from headrace.sources.base import Source
from headrace.sources.config import SourceConfig
from headrace_cdk.sinks.base import SinkInfra
from headrace_cdk.sources.base import SourceInfra
from headrace_cli.sinks.base import CliSink
from headrace_cli.sources.base import CliSource

CONFIGS = {"sources": SourceConfig, "sinks": SinkConfig, "filters": FilterConfig}
PARTS = {
    "sources": {
        "headrace.sources.{}.runtime": Source,
        "headrace_cdk.sources.{}": SourceInfra,
        "headrace_cli.sources.{}": CliSource,
    },
    "sinks": {"headrace.sinks.{}.runtime": Sink, "headrace_cdk.sinks.{}": SinkInfra, "headrace_cli.sinks.{}": CliSink},
    "filters": {"headrace.filters.{}.runtime": Filter},
}


def folders(kind):
    """Every folder with code, so that one without a config is not overlooked."""
    roots = map(Path, import_module(f"headrace.{kind}").__path__)
    return sorted({file.parent.name for root in roots for file in root.glob("*/*.py")})


COMPONENTS = [(kind, name) for kind in CONFIGS for name in folders(kind)]


def unset_class_variables(part):
    declared = [entry for base in part.__mro__ for entry in inspect.get_annotations(base).items()]
    return [name for name, annotation in declared if "ClassVar" in str(annotation) and not hasattr(part, name)]


@pytest.mark.parametrize(("kind", "name"), COMPONENTS)
def test_its_config_is_named_for_its_folder_and_says_what_it_must(kind, name):
    config = load_subclass(f"headrace.{kind}.{name}.config", CONFIGS[kind])
    assert config(**dict.fromkeys(config.__struct_fields__)).component == name
    assert config.__doc__, "its docstring describes the type in the schema and in docs/routes.md"
    assert config.needs is not Table.needs
    assert getattr(config, "ordered", None) is not SourceConfig.ordered
    assert unset_class_variables(config) == []


@pytest.mark.parametrize(
    ("module", "base"),
    [(module.format(name), base) for kind, name in COMPONENTS for module, base in PARTS[kind].items()],
)
def test_each_part_is_there_and_whole(module, base):
    part = load_subclass(module, base)
    assert part.__abstractmethods__ == set()
    assert unset_class_variables(part) == []
    if base is Sink:
        assert issubclass(part, IdempotentSink) != issubclass(part, ReadBackSink)


@pytest.mark.parametrize("name", folders("sources"))
def test_a_source_can_build_events_for_try(name):
    sample_event = import_module(f"headrace.sources.{name}.samples").sample_event
    assert list(inspect.signature(sample_event).parameters) == ["config", "records", "start"]
