"""The checkpoints of a table, by route. The table has no index, so this is a scan."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from headrace.model.position import START, format_position
from headrace.state.checkpoint import Checkpoint, Item
from headrace_cli.operations.account import Account
from headrace_cli.operations.progress import progress


@dataclass
class LaneStatus:
    sink: str
    generation: int
    source: str
    lane: str | None
    """None stands for all the messages of a queue."""
    position: str | None = None
    advanced_at: float | None = None
    messages: int = 0
    held: int = 0
    """How many an invocation has claimed now. The name is a key of --json."""
    open: int = 0
    """How many were left with a send in doubt. The next batch reads the sink back."""
    stopped: bool = False

    def add(self, checkpoint: Checkpoint, now: float) -> None:
        has_position = checkpoint.progress.position != START
        if self.lane is None:
            self.messages += has_position
        elif has_position:
            self.position = format_position(checkpoint.progress.position)
        self.advanced_at = max(self.advanced_at or 0, checkpoint.advanced_at) or None
        claimed = bool(checkpoint.holder) and checkpoint.held_until > now
        self.held += claimed
        self.open += bool(checkpoint.opened_by) and not claimed
        self.stopped |= checkpoint.stopped


@dataclass
class Scan:
    lanes: dict[str, dict[tuple[Any, ...], LaneStatus]] = field(default_factory=lambda: defaultdict(dict))
    items: int = 0
    complete: bool = False

    def of(self, route: str) -> list[LaneStatus]:
        return [lane for _, lane in sorted(self.lanes[route].items())]

    def add(self, item: Item, now: float) -> None:
        # The inverse of Scope.key. Replays have one part more, and other items other parts.
        match item["pk"]["S"].split("#"):
            case ["lane", route, sink, generation, source, name] if generation.isdecimal():
                lane = None if "expires_at" in item else name
                blank = LaneStatus(sink, int(generation), source, lane)
                place = (sink, blank.generation, source, len(lane or ""), lane or "")
                self.lanes[route].setdefault(place, blank).add(Checkpoint.from_item(item), now)


def scan_table(account: Account, table: str, most_items: int, now: float) -> Scan:
    scan, start = Scan(), dict[str, Any]()
    with progress(f"Reading {table}") as report:
        while scan.items < most_items and not scan.complete:
            page = account("dynamodb").scan(TableName=table, Limit=most_items - scan.items, **start)
            for item in page["Items"]:
                scan.add(item, now)
            scan.items += len(page["Items"])
            scan.complete = "LastEvaluatedKey" not in page
            start = {"ExclusiveStartKey": page.get("LastEvaluatedKey")}
            report(f"{scan.items:,} items")
    return scan
