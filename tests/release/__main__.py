"""Pins a release: `python -m tests.release REVISION`. Only this command needs git."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.release.pins import HERE, PINS

ROOT = HERE.parents[1]


def git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit("Name a commit or a tag that this clone holds; a shallow clone needs `git fetch --unshallow`.")
    return done.stdout


def pin(revision):
    commit = git("rev-parse", "--short=7", "--verify", f"{revision}^{{commit}}").decode().strip()
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder).resolve()
        subprocess.run(["tar", "-x", "-C", tree], input=git("archive", commit), check=True)
        # Today's recorder, on the release's packages and the release's fakes.
        recorder = tree / HERE.relative_to(ROOT)
        shutil.rmtree(recorder, ignore_errors=True)
        shutil.copytree(HERE, recorder, ignore=shutil.ignore_patterns(PINS.name, "__pycache__"))
        recorded = recorder / PINS.name / commit
        packages = os.pathsep.join(str(tree / part) for part in ("", "functions", "infra", "cli"))
        # A release that fails its own pin has a fault that must not be kept.
        for command in (["tests.release.record", recorded], ["pytest", "-q", recorder]):
            done = subprocess.run([sys.executable, "-m", *command], cwd=tree, env=os.environ | {"PYTHONPATH": packages})
            if done.returncode:
                sys.exit(f"{commit} is not pinned; the cause is above.")
        shutil.rmtree(PINS / commit, ignore_errors=True)
        shutil.copytree(recorded, PINS / commit)
    print(f"Wrote {PINS / commit}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.release", description="Pin a release's surface and state.")
    parser.add_argument("revision", help="its commit or tag")
    pin(parser.parse_args().revision)
