"""`headrace dev` as a process, with what it prints."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.waiting import eventually

HEADRACE = Path(sys.executable).with_name("headrace")


@dataclass
class Dev:
    process: subprocess.Popen
    folder: Path

    def lines(self):
        """The first says that it is ready; news follows."""
        if self.process.poll() is not None:
            pytest.fail(self.errors())
        return [json.loads(line) for line in (self.folder / "out").read_text().split("\n")[:-1]]

    def problems(self):
        return "\n".join(line["problem"] for line in self.lines()[1:] if line["problem"])

    def errors(self):
        return (self.folder / "err").read_text()


@contextmanager
def running_dev(folder, *arguments):
    with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
        process = subprocess.Popen([HEADRACE, "dev", "--json", *arguments], cwd=folder, stdout=out, stderr=err)
    try:
        dev = Dev(process, folder)
        eventually(dev.lines, 300)
        yield dev
    finally:
        process.terminate()
        process.wait()
