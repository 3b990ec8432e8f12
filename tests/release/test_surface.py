"""What was written against a release keeps working. A new feature needs no change to a pin."""

import json

import pytest

from tests.release.pins import PINS, RELEASES
from tests.release.surface.parts import PARTS, breaks, describe

SLOW = {"python_names", "json_outputs", "stacks"}


def test_the_first_release_is_pinned():
    assert "e374390" in RELEASES


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("part", [pytest.param(part, marks=[pytest.mark.slow] * (part in SLOW)) for part in PARTS])
def test_all_that_a_release_offered_is_still_offered(release, part):
    released = json.loads((PINS / release / f"{part}.json").read_text())
    assert released
    found = breaks(released, describe(part))
    assert not found, "\n".join([f"This breaks users of {release}; mend the code, not the pin:", *found])
