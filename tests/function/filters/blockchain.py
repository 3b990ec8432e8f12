"""Oura's events, and a rollback buffer by itself."""

import json

from headrace.model.identity import Lane
from headrace.model.record import Record, SourceRecord
from tests.fakes.world import World
from tests.function.steps import KINESIS, make_route, run_filters


def point(slot, fork="a"):
    return {"slot": slot, "hash": f"{fork}{slot:07x}"}


def event(kind, at, record=None):
    return json.dumps({"event": kind, "point": at} | ({} if kind == "reset" else {"record": record or {}})).encode()


def v1_event(at, **content):
    return json.dumps({"context": {"slot": at["slot"], "block_hash": at["hash"]}, **content}).encode()


def v1_rollback(at):
    at = {"slot": 0, "hash": ""} if at == "origin" else at
    rollback = {"block_slot": at["slot"], "block_hash": at["hash"]}
    return json.dumps({"context": {"slot": None, "block_hash": None}, "roll_back": rollback}).encode()


class Buffer:
    """Each call is a cold start: all that it knows comes from the table and the bucket."""

    def __init__(self, min_depth, source=KINESIS, **services):
        self.world, self.source = World(), source
        self.route = make_route(source, filters=[{"type": "RollbackBuffer", "min_depth": min_depth}])
        self.services = self.world.services(**services)

    def record(self, sequence, data, *, key=b"mainnet", shard="0", sent_at=1000.0, **fields):
        if self.source["type"] == "Sqs":
            lane, chain = Lane("queue", f"message-{sequence}", is_message=True), key.decode()
        else:
            lane, chain = Lane("stream", shard), shard
        return Record(SourceRecord(lane, sequence, chain, sent_at, {}), data, key, **fields)

    def apply(self, records):
        return run_filters(self.route, records, self.services)

    def forward(self, events, start=0, **record):
        """What one batch releases."""
        results = self.apply([self.record(start + at, data, **record) for at, data in enumerate(events)])
        return [result.data for result in results if result.verdict is None]
