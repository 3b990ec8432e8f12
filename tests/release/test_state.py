"""Today's function carries on from what a release's function wrote, and each record arrives once."""

import pytest

from tests.release.pins import PINS
from tests.release.state import files
from tests.release.state.stage import SWEEP
from tests.release.state.upgrade import Upgrade

RECORDINGS = {f"{path.parents[1].name}-{path.stem}": path for path in sorted(PINS.glob("*/state/*.json"))}


def brief(arrived):
    """A large record would drown the report."""
    return {sink: [hash(v) if len(str(v)) > 1000 else v for v in values] for sink, values in arrived.items()}


def test_the_first_releases_state_is_pinned():
    assert any(name.startswith("e374390") for name in RECORDINGS)


@pytest.mark.parametrize("first", ["batch", "sweep"])
@pytest.mark.parametrize("name", RECORDINGS)
def test_an_upgrade_loses_nothing_and_posts_nothing_old_again(name, first, tmp_path):
    recording = files.read(RECORDINGS[name])
    new, expected = Upgrade(recording, tmp_path), brief(recording["arrive"])
    if first == "sweep":
        new.function(SWEEP)

    assert new.carry_on(), str(new.world.log)
    assert (brief(new.arrived()), new.waiting_for_replay()) == (expected, [])

    new.sweeps(30)
    posted = len(new.world.airflow.events)
    new.sweeps(5)
    assert brief(new.arrived()) == expected, "a sweep posted records again"
    assert len(new.world.airflow.events) == posted, "the wake-ups do not end"


@pytest.mark.parametrize(
    ("name", "part"), [(name, part) for name, path in RECORDINGS.items() for part in files.read(path)["needs"]]
)
def test_code_that_cannot_read_a_part_of_the_state_would_be_caught(name, part, tmp_path):
    recording = files.read(RECORDINGS[name])
    if part == "receipts":
        for body in (entry["body"] for entry in recording["history"] + recording["late"] if "body" in entry):
            body.get("extra", body.get("conf"))["headrace"]["spans"] = []
    else:
        recording[part] = []
    new = Upgrade(recording, tmp_path)
    new.carry_on()
    assert brief(new.arrived()) != brief(recording["arrive"])
