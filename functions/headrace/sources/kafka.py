"""Kafka, on MSK or self-managed: a topic partition is a lane."""

from collections.abc import Sequence
from typing import Any

from headrace.model.errors import BadRecord, BatchIncomplete
from headrace.model.identity import Lane
from headrace.model.record import Headers, Record, SourceRecord
from headrace.model.services import Services
from headrace.model.values import parse_json
from headrace.route.model import KafkaSource
from headrace.sources.base import Event, Source, as_text, from_base64, item_failures

_MSK = "aws:kafka"
_SELF_MANAGED = "SelfManagedKafka"


class Kafka(Source):
    type = "Kafka"
    batched = False

    def __init__(self, config: KafkaSource, services: Services) -> None:
        self.repeats_whole_batches = config.provisioned_pollers is None

    def _entries(self, event: Event) -> list[SourceRecord] | None:
        if event["eventSource"] not in (_MSK, _SELF_MANAGED, f"aws:{_SELF_MANAGED}"):
            return None
        # A self-managed cluster has no ARN, and its brokers change.
        cluster = event.get("eventSourceArn") or _SELF_MANAGED
        entries = []
        for partition, messages in event["records"].items():
            lane = Lane(cluster, partition)
            entries += [
                SourceRecord(lane, int(raw["offset"]), partition, (raw.get("timestamp") or 0) / 1000, raw)
                for raw in messages
            ]
        return entries

    def unpack(self, source: SourceRecord) -> list[Record]:
        key, value = source.raw.get("key"), source.raw.get("value")
        return [
            Record(
                source,
                None if value is None else from_base64(value, "value"),
                None if key is None else from_base64(key, "key"),
                _headers(source.raw.get("headers") or ()),
            )
        ]

    def item(self, record: Record) -> Any:
        if record.structured and record.data is not None:
            return parse_json(record.data)
        return as_text(record.data, "add the decoder for its format, or an apply_function")

    def event_of(self, source: SourceRecord) -> Event:
        lane = source.lane
        origin = {"eventSource": _MSK, "eventSourceArn": lane.source}
        if lane.source == _SELF_MANAGED:
            origin = {"eventSource": _SELF_MANAGED}
        return {**origin, "records": {lane.name: [source.raw]}}

    def answer(self, failed: Sequence[SourceRecord], *, at_once: bool) -> dict[str, Any]:
        if failed and self.repeats_whole_batches:
            raise BatchIncomplete(
                f"{len(failed)} records are not delivered yet, so Lambda must bring the batch again; "
                "the log lines before this one give the cause"
            )
        return item_failures([{"partition": source.lane.name, "offset": source.sequence} for source in failed])


def _headers(raw: Sequence[dict[str, Any]]) -> Headers:
    """Lambda gives each value as Java's signed bytes."""
    try:
        return [
            (name, None if value is None else bytes(byte & 0xFF for byte in value))
            for header in raw
            for name, value in header.items()
        ]
    except (TypeError, AttributeError):
        raise BadRecord("the record's headers are not the lists of bytes that Lambda sends") from None
