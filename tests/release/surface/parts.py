"""The parts of the surface, and the rule by which today's facts must keep a release's."""

import json
import os
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.release.surface import commands, json_outputs, metrics, python_names, route_keys, stacks

PARTS = {
    "python_names": python_names.facts,
    "commands": commands.facts,
    "json_outputs": json_outputs.facts,
    "route_keys": route_keys.facts,
    "metrics": metrics.facts,
    "stacks": stacks.facts,
}


@cache
def describe(part):
    """In an empty folder, and with none of the developer's AWS settings."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(Path(folder))
        patch.setattr(sys, "path", list(sys.path))
        for name in [name for name in os.environ if name.startswith(("AWS_", "CDK_DEFAULT_"))]:
            patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        return json.loads(json.dumps(dict(PARTS[part]())))


def breaks(released, today):
    """Facts that only today has are additions, and break nothing."""
    return [
        f"{name}: was {json.dumps(was)}, is {json.dumps(today[name]) if name in today else 'gone'}"
        for name, was in released.items()
        if name not in today or not _keeps(name.rpartition(" ")[2], was, today[name])
    ]


def _keeps(aspect, was, now):
    """The last word of a fact's name says whether its value may loosen."""
    if aspect == "requires":
        return set(now) <= set(was)
    if aspect == "accepts":
        return set(now) >= set(was)
    if aspect == "from":
        return now is None or (was is not None and now <= was)
    if aspect == "to":
        return now is None or (was is not None and now >= was)
    return now == was
