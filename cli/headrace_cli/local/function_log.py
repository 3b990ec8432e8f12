"""What CloudWatch would make of a function's output: log entries, and sums of its metrics."""

import json
import threading
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path
from typing import Any

_KEPT_PROBLEMS = 1000


class FunctionLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._read_bytes = 0
        self._metrics: Counter[str] = Counter()
        self._problems: deque[dict[str, Any]] = deque(maxlen=_KEPT_PROBLEMS)

    def metrics(self) -> Counter[str]:
        """The sum so far of each metric that is a count."""
        with self._lock:
            self._read_on()
            return self._metrics.copy()

    def add_problem(self, message: str) -> None:
        """One that the function cannot know of."""
        with self._lock:
            self._problems.append({"level": "ERROR", "message": message})

    def take_problems(self) -> list[dict[str, Any]]:
        """The warnings and errors logged since the last call."""
        with self._lock:
            self._read_on()
            problems = list(self._problems)
            self._problems.clear()
            return problems

    def _read_on(self) -> None:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._read_bytes)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._read_bytes += len(line)
                if line.startswith(b"{"):
                    with suppress(ValueError):  # a user's function may print anything
                        self._take(json.loads(line))

    def _take(self, entry: dict[str, Any]) -> None:
        if entry.get("level") in ("WARNING", "ERROR"):
            self._problems.append(entry)
        for group in entry.get("_aws", {}).get("CloudWatchMetrics", []):
            for metric in (metric for metric in group["Metrics"] if metric.get("Unit") != "Seconds"):
                values = entry[metric["Name"]]
                self._metrics[metric["Name"]] += int(sum(values) if isinstance(values, list) else values)
