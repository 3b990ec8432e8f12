"""What producers write, and what each sink is owed for it."""

import json
from dataclasses import dataclass, field

from headrace_cli.local.producers import kpl_aggregate
from tests.simulation.timeline import EPOCH

SMALL_QUEUE_BYTES = 1024
_BEYOND_AIRFLOW_BYTES = 4_000_100

FAILS_IN_THE_FILTER = ("poison", "late poison", "hopeless")
"""`late poison` fails after the rollback buffer. The fix mends both poisons, and lets sinks take `refused`."""
_ODD_KINDS = ("unwanted", "slow", "large", "refused", *FAILS_IN_THE_FILTER)


@dataclass(eq=False)
class Item:
    """One record as a sink should get it. Its bytes are unique."""

    number: int
    kind: str
    colour: str
    group: str
    data: bytes = b""
    entry: "Entry | None" = None
    """The source record whose acknowledgement needs it. None if it is filtered, held or rolled back."""
    rank: int = 0
    """Its place in the order that sinks must see."""
    written: bytes = b""
    """What the producer wrote, before any filter changed it."""

    def __repr__(self):
        return f"#{self.number}" if self.kind == "good" else f"#{self.number}({self.kind})"


@dataclass(eq=False)
class Entry:
    """One source record."""

    number: int
    lane: int
    """Its shard, partition or FIFO group."""
    written_at: float
    timestamp: float
    items: list[Item]
    data: bytes
    owed: list[Item] = field(default_factory=list)

    def __repr__(self):
        return f"{self.lane}/{self.number}"


class _Chain:
    """A forking chain, and a plain model of what a rollback buffer lets through."""

    def __init__(self, min_depth):
        self._min_depth = min_depth
        self._held, self._forwarded = [], []
        self._slot = 0

    def next_event(self, random, item):
        """The keys of an event for `item`, and the items that it releases."""
        points = [*self._forwarded, *(point for point, _ in self._held)]
        if len(points) > 1 and random.random() < 0.2:
            undo = random.random() < 0.5
            kept = len(points) - 1 if undo else random.randint(1, len(points) - 1)
            reaches_consumers = kept < len(self._forwarded)
            del self._held[max(0, kept - len(self._forwarded)) :]
            del self._forwarded[kept:]
            event = {"event": "undo", "point": points[-1]} if undo else {"event": "reset", "point": points[kept - 1]}
            return event, [item] if reaches_consumers else []
        self._slot += 1
        point = {"slot": self._slot, "hash": f"{item.number:04x}"}
        self._held.append((point, item))
        deep = [self._held.pop(0)] if len(self._held) > self._min_depth else []
        self._forwarded += [point for point, _ in deep]
        return {"event": "apply", "point": point}, [released for _, released in deep]


class Workload:
    def __init__(self, random, plan):
        self._random = random
        self._plan = plan
        self._kinds = ["good"] * 6 + [kind for kind in _ODD_KINDS if random.random() < 0.3]
        self._has_huge = random.random() < 0.01
        self._chains = {}
        self.items, self.entries = [], []
        lanes, spread = random.randint(1, 3), random.choice([0, 0.5, 20])
        # Kafka's timestamps come from the producers' clocks.
        drifts = [0, 0, -3600, 3600] if plan.source.startswith("Kafka") and random.random() < 0.3 else [0]
        time, number, wanted = EPOCH, 0, random.randint(4, 20)
        while len(self.items) < wanted or not self._owes_every_sink():
            time, number = time + spread * random.random(), number + random.choice([1, 1, 3])
            self._add(Entry(number, random.randrange(lanes), time, time + random.choice(drifts), [], b""))
        for rank, item in enumerate(item for entry in self.entries for item in entry.owed):
            item.rank = rank

    def _owes_every_sink(self):
        good = [item for item in self.items if item.entry and item.kind == "good"]
        return all(any(map(target.wants, good)) for target in self._plan.targets)

    def _add(self, entry):
        splitting = self._plan.splitting
        for _ in range(self._random.randint(1, 3) if splitting else 1):
            self._add_item(entry)
        parts = [item.written for item in entry.items]
        entry.data = kpl_aggregate(f"key-{entry.lane}", parts).data if splitting == "KPL" else b"\n".join(parts)
        self.entries.append(entry)

    def _add_item(self, entry):
        random, kind = self._random, self._random.choice(self._kinds)
        if self._has_huge:
            kind, self._has_huge = "huge", False
        elif kind in ("poison", "late poison") and self._plan.filters_after_buffer:
            kind = "late poison"
        elif kind in ("poison", "late poison") and self._plan.min_depth is not None:
            kind = "hopeless"
        elif kind == "late poison":
            kind = "poison"
        item = Item(len(self.items), kind, random.choice(["red", "blue"]), random.choice("abc"))
        fields = {"number": item.number, "kind": kind, "colour": item.colour, "group": item.group}
        owed = [] if kind == "unwanted" else [item]
        if self._plan.min_depth is not None and kind not in ("unwanted", "hopeless"):
            event, owed = self._chains.setdefault(entry.lane, _Chain(self._plan.min_depth)).next_event(random, item)
            fields |= event
        padding = {"large": SMALL_QUEUE_BYTES, "huge": _BEYOND_AIRFLOW_BYTES}.get(kind, 0)
        item.written, item.data = (
            json.dumps(fields | {"stamps": stamps, "padding": "x" * padding}).encode()
            for stamps in ("", "+" * self._plan.filters_after_buffer)
        )
        for one in owed:
            one.entry = entry
        entry.owed += owed
        entry.items.append(item)
        self.items.append(item)
