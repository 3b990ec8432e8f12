"""docs/api.md and each public module's `__all__` name the same things."""

import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text()
DECLARED = defaultdict(set)
for row in re.findall(r"(?m)^\| (`.*?) \|", PAGE):
    for module, name in re.findall(r"`(headrace[\w.]*)\.(\w+)", row):
        DECLARED[module].add(name)


def test_the_page_declares_each_kind_of_use():
    assert {"headrace.task", "headrace.testing", "headrace.route", "headrace.errors", "headrace_cdk"} <= set(DECLARED)


@pytest.mark.parametrize("module", DECLARED)
def test_a_public_module_offers_just_what_the_page_lists(module):
    assert set(import_module(module).__all__) == DECLARED[module]
