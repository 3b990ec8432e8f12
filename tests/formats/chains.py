"""Oura's events, and a rollback buffer over a store that can fail at any call."""

import io
import json
from types import SimpleNamespace

from botocore.exceptions import ClientError

from headrace.model.identity import Lane
from headrace.model.record import Record, SourceRecord
from tests.formats.support import KINESIS, make_route, make_services, run_filters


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


class Store:
    """The table and the bucket. `around` runs each call, and may fail before it, after it, or run it twice."""

    def __init__(self):
        self.items, self.objects, self.calls = {}, {}, []
        self.around = lambda name, call: call()

    def __getattr__(self, name):
        method = getattr(type(self), f"_{name}")

        def call(**request):
            self.calls.append((name, request))
            return self.around(name, lambda: method(self, **request))

        return call

    def _get_item(self, **request):
        item = self.items.get(request["Key"]["pk"]["S"])
        return {"Item": item} if item else {}

    def _put_item(self, **request):
        key, values = request["Item"]["pk"]["S"], request["ExpressionAttributeValues"]
        old = self.items.get(key, {})

        def holds(term):
            name, _, value = term.partition(" = ")
            return not old if term == "attribute_not_exists(pk)" else old.get(name) == values[value]

        if not any(map(holds, request["ConditionExpression"].split(" OR "))):
            raise aws_error("ConditionalCheckFailedException")
        self.items[key] = request["Item"]

    def _put_object(self, **request):
        assert self.objects.setdefault(request["Key"], request["Body"]) == request["Body"], "objects never change"

    def _get_object(self, **request):
        if request["Key"] not in self.objects:
            raise aws_error("NoSuchKey")
        return {"Body": io.BytesIO(self.objects[request["Key"]])}

    def _delete_object(self, **request):
        self.objects.pop(request["Key"], None)

    def _list_objects_v2(self, **request):
        return {"Contents": [{"Key": key} for key in sorted(self.objects) if key.startswith(request["Prefix"])]}


def aws_error(code):
    return ClientError({"Error": {"Code": code}}, "Call")


class Buffer:
    """Each call is a cold start: all that it knows comes from the store."""

    def __init__(self, min_depth, source=KINESIS, aws=None):
        self.store, self.now, self.source = Store(), 1000.0, source
        self.route = make_route(source, filters=[{"type": "RollbackBuffer", "min_depth": min_depth}])
        self.services = make_services(aws=aws or (lambda name: self.store), clock=SimpleNamespace(now=lambda: self.now))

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
