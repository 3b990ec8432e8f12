"""Other projects' files, which some tests read from `../shared` where that folder exists."""

from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def needs_shared(what):
    return pytest.mark.skipif(not SHARED.is_dir(), reason=f"needs {what} from ../shared")
