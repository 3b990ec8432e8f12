"""The comparison of surfaces lets growth pass, and nothing else."""

import inspect
from typing import Annotated, Literal

import msgspec
import pytest
import typer
from typer.main import get_command

from tests.release.surface.commands import of_command
from tests.release.surface.json_outputs import shape
from tests.release.surface.parts import breaks
from tests.release.surface.python_names import signature
from tests.release.surface.route_keys import of_schema
from tests.release.surface.stacks import of_template


def of_function(function):
    return signature("f", inspect.signature(function))


def of_flags(function):
    (app := typer.Typer(add_completion=False)).command()(function)
    return of_command("c", get_command(app))


def of_keys(fields):
    schema = msgspec.json.schema(msgspec.defstruct("Table", fields, kw_only=True))
    return of_schema("table", schema, schema["$defs"])


def of_resources(resources):
    return of_template("stack", {"Resources": resources})


def queue(policy="Retain", **properties):
    return {"Type": "AWS::SQS::Queue", "DeletionPolicy": policy, "Properties": {"QueueName": "q"} | properties}


def size(most, default=1):
    return "size", Annotated[int, msgspec.Meta(le=most)], default


PER = "per", Literal["batch", "record"], "batch"
# For each kind: how to describe it, what was released, what may follow, and what may not.
KINDS = {
    "signature": (
        of_function,
        lambda a, b=1: 0,
        [lambda a, b=1, c=2: 0, lambda a=0, b=1, *, c=2: 0],
        [lambda a: 0, lambda x, b=1: 0, lambda a, c=2, b=1: 0, lambda a, b=1, *, c: 0, lambda a, b=2: 0],
    ),
    "flags": (
        of_flags,
        lambda route, wait=1: 0,
        [lambda name, force=False, wait=1: 0],
        [lambda route: 0, lambda route, wait=2: 0, lambda route, more, wait=1: 0, lambda wait=1: 0],
    ),
    "keys": (
        of_keys,
        [PER, size(10)],
        [[PER, size(20), ("new", str, "")], [("per", Literal["batch", "record", "lane"], "batch"), size(10)]],
        [
            [PER],
            [PER, size(5)],
            [PER, size(10, 2)],
            [PER, ("size", str, 1)],
            [PER, size(10), ("new", str)],
            [("per", Literal["batch"], "batch"), size(10)],
        ],
    ),
    "json": (
        lambda document: shape("c", document),
        {"lanes": [{"held": 1, "at": None}]},
        [{"ok": True, "lanes": [{"held": 2, "at": 1.5, "lag": 3}]}],
        [{"lanes": [{"held": 1}]}, {"lanes": [{"held": True, "at": None}]}, {"lanes": {"held": 1, "at": None}}],
    ),
    "resources": (
        of_resources,
        {"Id": queue()},
        [{"Id": queue(VisibilityTimeout=5), "New": queue()}],
        [{"Other": queue()}, {"Id": queue(QueueName="r")}, {"Id": queue(FifoQueue=True)}, {"Id": queue("Delete")}],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_growth_passes_and_each_break_fails(kind):
    describe, released, grown, broken = KINDS[kind]
    found = [bool(breaks(dict(describe(released)), dict(describe(today)))) for today in grown + broken]
    assert found == [False] * len(grown) + [True] * len(broken)
