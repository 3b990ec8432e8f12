"""Zip entries that depend on nothing but their names and bytes."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_UNIX = 3
_READABLE_FILE = 0o100644 << 16


def read_tree(folder: Path, prefix: str = "") -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def add_entries(archive: Path, entries: Mapping[str, bytes]) -> int:
    """Returns the archive's size when unpacked."""
    with ZipFile(archive, "a") as zip_file:
        for name in sorted(entries):
            info = ZipInfo(name)  # dated 1980
            info.create_system, info.external_attr = _UNIX, _READABLE_FILE
            zip_file.writestr(info, entries[name], ZIP_DEFLATED)
        return sum(info.file_size for info in zip_file.infolist())
