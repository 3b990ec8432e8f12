"""Where the recordings lie: one folder for each release, named for its commit."""

from pathlib import Path

HERE = Path(__file__).parent
PINS = HERE / "pinned"
RELEASES = sorted(folder.name for folder in PINS.glob("[!.]*"))
