"""What the first release's docs/local.md named stays where it was."""

from pkgutil import resolve_name

import pytest


@pytest.mark.parametrize(
    "name",
    [
        "airflow:Airflow",
        "broker:Broker",
        "emulator:Emulator",
        "function:Function",
        "mappings.base:Mapping",
        "mwaa:MwaaFront",
        "producers:Outgoing",
        "stand_in:StandIn",
    ],
)
def test_a_documented_class_of_the_stand_in_can_be_imported(name):
    assert isinstance(resolve_name(f"headrace_cli.local.{name}"), type)
