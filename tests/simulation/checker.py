"""The promise, judged from outside: by the bytes that sinks stored, and by what the function acknowledged and when.

It imports nothing of the function. Each exception that it grants is a row of "Where it ends" in docs/guarantees.md.
"""

import traceback
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.simulation.workload import FAILS_IN_THE_FILTER

_DEDUPLICATION_SECONDS = 300


class _Arrival(NamedTuple):
    at: float
    is_replay: bool
    identity: str | None
    """Its `headrace.id` or object key."""


@dataclass
class _Fate:
    """What became of one record at one sink."""

    arrivals: list = field(default_factory=list)
    heard: list = field(default_factory=list)
    """The sends that a queue accepted and answered: the id, and the invocation."""
    dead_letters: set = field(default_factory=set)
    failed_as_entry: bool = False

    def is_new_copy(self, arrival):
        """For a record that Lambda gave up on: the stream, the failure object and each dead letter hold a copy."""
        same_way = {one.identity or one for one in self.arrivals if one.is_replay == arrival.is_replay}
        copies = 1 + len(self.dead_letters) if arrival.is_replay else 1
        return arrival.identity not in same_way and len(same_way) < copies


class Checker:
    def __init__(self, plan, workload, timeline):
        self._targets = {target.name: target for target in plan.targets}
        self._lanes_are_messages = plan.source == "SQS standard"
        self._owed = [item for entry in workload.entries for item in entry.owed]
        self._items = {item.data: item for item in workload.items}
        self._timeline = timeline
        self._fates = defaultdict(_Fate)
        self._given_up = set()
        self.violation = None
        self.delivered = 0

    def fail(self, violation):
        if self.violation is None:
            self.violation = violation
            self._timeline.note("VIOLATION", violation)
            self._timeline.stopped = True

    def crashed(self, who, error):
        self.fail(f"crash: {who} raised {''.join(traceback.format_exception(error))}")

    # What the sinks and the mapping report

    def arrived(self, sink, data, sender, *, identity=None, group=None, answered=True):
        target, item = self._targets[sink], self._items.get(data)
        self._timeline.note(sink, "stores", item, "from", sender.name)
        if item is None or item.entry is None or not target.wants(item):
            return self.fail(f"unwanted: {sink} got {item or data[:80]}")
        if target.grouped and group != item.group:
            self.fail(f"unwanted: {item} is in the group {group} of {sink}")
        fate, arrival = self._fates[sink, item], _Arrival(self._timeline.time, sender.job == "replay", identity)
        if not fate.arrivals:
            self.delivered += 1
            if not arrival.is_replay and item.entry not in self._given_up:
                self._check_order(target, item)
        elif not self._may_repeat(target, item, arrival, answered):
            self.fail(f"repeat: {sink} got {item} again")
        return fate.arrivals.append(arrival)

    def heard(self, sink, data, sender, identity):
        self._fates[sink, self._items.get(data)].heard.append((identity, sender))

    def entry_failed(self, sink, data):
        self._fates[sink, self._items.get(data)].failed_as_entry = True

    def dead_lettered(self, key, sink, data):
        target, item = self._targets[sink], self._items[data]
        self._timeline.note("bucket", "stores a dead letter for", item, "at", sink)
        if item.kind not in FAILS_IN_THE_FILTER and not (item.kind == "refused" and target.wants(item)):
            self.fail(f"dead letter: {item} is a good record for {sink}")
        self._fates[sink, item].dead_letters.add(key)

    def given_up(self, entries):
        self._given_up.update(entries)

    def acknowledged(self, entries):
        for target in self._targets.values():
            for item in (item for entry in entries if entry not in self._given_up for item in entry.owed):
                if self._is_outstanding(target, item):
                    self.fail(f"loss: {item} is acknowledged, and neither in {target.name} nor a dead letter")

    # What must hold in the end

    def check_all_arrived(self, dead_letters):
        """After the fix and the replays. `dead_letters` are those still in the bucket."""
        kept = {(sink, self._items[data]) for sink, data in dead_letters}
        for target in self._targets.values():
            for item in self._owed:
                if item.kind == "hopeless":
                    if (target.name, item) not in kept:
                        self.fail(f"loss: the dead letter of {item} for {target.name} is gone")
                elif (target.name, item) in kept:
                    self.fail(f"stuck: {item} is still a dead letter for {target.name} after the fix")
                elif target.wants(item) and not self._fates[target.name, item].arrivals:
                    self.fail(f"loss: {item} never reached {target.name}")
        if not self.delivered:
            self.fail("idle: the history moved nothing")

    # The promise table

    def _is_outstanding(self, target, item):
        fate = self._fates[target.name, item]
        return not (fate.arrivals or fate.dead_letters) and (target.wants(item) or item.kind in FAILS_IN_THE_FILTER)

    def _check_order(self, target, item):
        """A first arrival may pass no record of its lane, unless the sink orders them apart."""
        for earlier in self._owed[: item.rank]:
            apart = (
                earlier.entry is not item.entry if self._lanes_are_messages else earlier.entry.lane != item.entry.lane
            )
            if apart or earlier.entry in self._given_up or not self._is_outstanding(target, earlier):
                continue
            if earlier.kind in FAILS_IN_THE_FILTER:
                self.fail(f"late dead letter: {item} reached {target.name} before the dead letter of {earlier}")
            elif self._keeps_order(target, earlier, item):
                self.fail(f"order: {item} reached {target.name} before {earlier}")

    def _keeps_order(self, target, earlier, later):
        if target.kind == "FIFO batched" and self._fates[target.name, earlier].failed_as_entry:
            return False
        return target.is_airflow or (target.is_fifo and (not target.grouped or earlier.group == later.group))

    def _may_repeat(self, target, item, arrival, answered):
        fate = self._fates[target.name, item]
        if item.entry in self._given_up and fate.is_new_copy(arrival):
            return True
        earlier = [one for one in fate.arrivals if one.identity == arrival.identity]
        if target.is_airflow or not earlier:
            return False
        if target.kind == "bucket":
            return True  # The same key, so still one object.
        if target.is_fifo and arrival.at < earlier[-1].at + _DEDUPLICATION_SECONDS:
            return False
        recorded = [sender for identity, sender in fate.heard if identity == arrival.identity and not sender.may_forget]
        return not answered or not recorded
