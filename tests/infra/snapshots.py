"""Whole templates, compared with the files in templates/.

To accept a change, run `UPDATE_SNAPSHOTS=1 pytest tests/infra/test_templates.py` and read `git diff --word-diff`.
"""

import json
import os
import re
from pathlib import Path

FOLDER = Path(__file__).with_name("templates")


def assert_as_in_snapshot(assembly, name):
    entries = {
        f"{file.name.partition('.')[0]} {section} {id}": entry
        for file in assembly.files
        for section, content in json.loads(_on_any_machine(file.read_text())).items()
        for id, entry in (content.items() if isinstance(content, dict) else [("text", content)])
    }
    snapshot = FOLDER / f"{name}.json"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        lines = (f"{json.dumps(key)}: {json.dumps(entries[key], sort_keys=True)}" for key in sorted(entries))
        snapshot.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert entries == json.loads(snapshot.read_text()), __doc__


def _on_any_machine(template):
    return re.sub(r'"python3\.\d+"', '"python3"', re.sub(r"[0-9a-f]{64}\.zip", "asset.zip", template))
