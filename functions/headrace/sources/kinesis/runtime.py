"""Kinesis: a shard is a lane."""

import binascii
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from headrace.model.identity import Lane
from headrace.model.record import Record, SourceRecord
from headrace.sources.base import Event, Source, from_base64, item_failures, report_wait
from headrace.sources.kinesis import kpl


class Kinesis(Source):
    has_failure_objects = True

    def _entries(self, event: Event) -> list[SourceRecord] | None:
        entries = []
        for raw in event["Records"]:
            if raw["eventSource"] != "aws:kinesis":
                return None
            fields = raw["kinesis"]
            lane = _lane(raw["eventSourceARN"], raw["eventID"].partition(":")[0])
            arrived = float(fields["approximateArrivalTimestamp"])
            entries.append(SourceRecord(lane, int(fields["sequenceNumber"]), lane.name, arrived, raw))
        return entries

    def unpack(self, source: SourceRecord) -> list[Record]:
        fields = source.raw["kinesis"]
        data = from_base64(fields.get("data"), "data")
        if (aggregate := kpl.unpack(data)) is None:
            key = fields.get("partitionKey")
            return [Record(source, data, None if key is None else key.encode(errors="replace"))]
        return [Record(source, data, key, path=(part,), changed=True) for part, (key, data) in enumerate(aggregate)]

    def item(self, record: Record) -> Any:
        fields = record.source.raw["kinesis"]
        item = {
            "ShardId": record.source.lane.name,
            "SequenceNumber": fields["sequenceNumber"],
            "PartitionKey": None if record.key is None else record.key.decode(errors="replace"),
            "ApproximateArrivalTimestamp": _iso_time(record.source.timestamp),
            "Data": fields["data"],
        }
        if record.changed:
            item["Data"] = binascii.b2a_base64(record.data or b"", newline=False).decode()
        if record.path or record.released:
            item["Index"] = record.index
        return item

    def event_of(self, source: SourceRecord) -> Event:
        return {"Records": [source.raw]}

    def answer(self, failed: Sequence[SourceRecord], *, at_once: bool, function_name: str) -> dict[str, Any]:
        report_wait(self._services, failed)
        # Lambda brings everything again from the lowest one reported.
        return item_failures([source.raw["kinesis"]["sequenceNumber"] for source in failed[:1]])


@lru_cache(maxsize=64)
def _lane(arn: str, shard: str) -> Lane:
    return Lane(arn.partition("/consumer/")[0], shard)


def _iso_time(timestamp: float) -> str:
    """What `datetime.isoformat` gives, but sooner: neighbouring records share their second."""
    second, micros = divmod(round(timestamp * 1e6), 1_000_000)
    return f"{_iso_second(second)}.{micros:06}+00:00" if micros else f"{_iso_second(second)}+00:00"


@lru_cache(maxsize=64)
def _iso_second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat().removesuffix("+00:00")
