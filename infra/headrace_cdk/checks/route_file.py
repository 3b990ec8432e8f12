"""A route, with the means to point at the lines of its file."""

from dataclasses import dataclass
from pathlib import Path

from headrace.route import Route, document, read_route
from headrace.route.lines import KeyPath
from headrace.route.loader import Overrides
from headrace.route.problems import Report
from headrace.route.tables import plain_table
from headrace.sinks.config import SinkConfig


@dataclass(frozen=True)
class RouteFile:
    path: Path
    route: Route
    report: Report
    sinks: dict[KeyPath, SinkConfig]
    """By their place in the file."""

    @classmethod
    def read(cls, path: Path, overrides: Overrides | None = None) -> "RouteFile":
        """Raises RouteError."""
        route, notes = read_route(path, overrides)
        text = document.read_text(path)
        top = plain_table(document.parse(text, str(path)), (), Report(str(path), text)) or {}
        listed = isinstance(top.get("sink"), list)
        sinks: dict[KeyPath, SinkConfig] = {
            ("sink", index) if listed else ("sink",): sink for index, sink in enumerate(route.sinks)
        }
        return cls(path, route, Report(str(path), text, notes=notes), sinks)
