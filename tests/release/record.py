"""Writes a release's pin. It runs inside the unpacked release."""

import json
import sys
import tempfile
from pathlib import Path

import headrace
import headrace_cdk
import headrace_cli
from tests.release.state import files
from tests.release.state.recorder import Recorder
from tests.release.state.scenarios import SCENARIOS
from tests.release.surface.parts import PARTS, describe


def record(folder):
    for package in (headrace, headrace_cdk, headrace_cli):
        assert Path(package.__file__).is_relative_to(Path.cwd()), f"{package.__name__} is not the release's"
    (folder / "state").mkdir(parents=True)
    for name, (major, scenario) in SCENARIOS.items():
        with tempfile.TemporaryDirectory() as routes:
            files.write(folder / "state" / f"{name}.json", scenario(Recorder(major, Path(routes))))
    for part in PARTS:
        lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in sorted(describe(part).items())]
        (folder / f"{part}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
