"""The project in the current folder: its settings and its route files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headrace_cli.terminal import MISUSE, fail

if TYPE_CHECKING:
    from headrace.route import Route
    from headrace_cdk.settings import Settings


def settings() -> "Settings":
    from headrace.route import RouteError
    from headrace_cdk.settings import read_settings

    try:
        return read_settings(Path())
    except RouteError as error:
        fail(error, MISUSE)


def route_name(file: Path) -> str:
    """Also of a route that has errors, or that leaves its resources to a construct."""
    from headrace.route import RouteError, document
    from headrace.route.lines import plain_key

    try:
        top = document.parse(document.read_text(file), str(file))
    except RouteError:
        return file.stem
    return next((str(name).strip() for key, name in top.items() if plain_key(key) == "name"), file.stem)


def route_file(given: str) -> Path:
    """The file of a route that is given by its path, or by its name in the project."""
    path = Path(given)
    if path.suffix.lower() == ".toml" or path.is_file():
        return path
    files = _files_in(Path(settings().routes))
    named = [file for file in files if route_name(file) == given] or [file for file in files if file.stem == given]
    return named[0] if named else path


def route_files(given: Sequence[str]) -> list[Path]:
    """The routes that these files, folders and names stand for, or else all of the project's."""
    files: dict[Path, Path] = {}
    for entry in given or [settings().routes]:
        found = _files_in(Path(entry)) if Path(entry).is_dir() or not given else [route_file(entry)]
        if not found:
            fail(f"There is no route file in {entry}. Name your routes, or start with `headrace init`.", MISUSE)
        files |= {file.absolute(): file for file in found}
    return list(files.values())


def load(file: Path) -> "Route":
    from headrace.route import RouteError, load_route

    try:
        return load_route(file)
    except RouteError as error:
        fail(error, MISUSE)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == ".toml")
