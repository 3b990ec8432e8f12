"""What a DAG file says about watchers."""

from dataclasses import dataclass, field
from typing import Any

from headrace.route import Problem


@dataclass(eq=False)
class Trigger:
    file: str
    line: int
    kind: str
    """Its class."""
    args: list[Any]
    keywords: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.kind}(...)"


@dataclass(frozen=True)
class AssetWatcher:
    trigger: Any


@dataclass(frozen=True)
class Watch:
    """One trigger feeding one asset."""

    trigger: Trigger
    asset: Any


@dataclass
class Found:
    triggers: list[Trigger] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    unresolved: list[Problem] = field(default_factory=list)
