"""The Kafka mapping: one reader for a topic, whose batches span its partitions."""

import base64
from array import array
from collections.abc import Hashable, Sequence
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from headrace_cli.local.broker import CLIENT_LOG, Broker
from headrace_cli.local.mappings.base import PARTIAL_RESPONSES, EventRecord, Reader

WINDOW_SECONDS = 0.5
"""Lambda's own batch window on Kafka."""


class TopicReader(Reader):
    """`cluster_arn` and `bootstrap_servers` are what the events call the cluster."""

    def __init__(
        self,
        broker: Broker,
        topic: str,
        group: str,
        *,
        cluster_arn: str | None = None,
        bootstrap_servers: Sequence[str] = (),
        provisioned: bool = False,
    ) -> None:
        self.topic: str = topic
        self.settings = PARTIAL_RESPONSES if provisioned else {}
        self._origin = {"eventSource": "aws:kafka" if cluster_arn else "SelfManagedKafka"}
        self._origin |= {"eventSourceArn": cluster_arn} if cluster_arn else {}
        self._origin["bootstrapServers"] = ",".join(bootstrap_servers) or broker.address
        self._consumer: Consumer | None = Consumer(
            {
                "bootstrap.servers": broker.address,
                "group.id": group,
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 50,
                "logger": CLIENT_LOG,
            }
        )
        # The only member needs no rebalance, which takes the mock cluster seconds.
        self._consumer.assign([TopicPartition(topic, partition) for partition in broker.create_topic(topic)])

    def fetch(self, limit: int) -> list[EventRecord]:
        assert self._consumer is not None
        return [_event_record(message) for message in self._consumer.consume(limit, 0.1)]

    def event(self, batch: list[EventRecord]) -> dict[str, Any]:
        records: dict[str, list[EventRecord]] = {}
        for record in batch:
            records.setdefault(_lane(record), []).append(record)
        return {**self._origin, "records": records}

    def identifier(self, record: EventRecord) -> Hashable:
        return _lane(record), record["offset"]

    def reported(self, item_identifier: Any) -> Hashable:
        return item_identifier["partition"], item_identifier["offset"]

    def settle(self, batch: list[EventRecord], failed: set[Hashable]) -> list[EventRecord]:
        """Each partition is retried from its lowest failure on."""
        assert self._consumer is not None
        again, stopped, next_offsets = [], set(), {}
        for record in batch:
            if self.identifier(record) in failed or record["partition"] in stopped:
                stopped.add(record["partition"])
                again.append(record)
            else:
                next_offsets[record["partition"]] = record["offset"] + 1
        if next_offsets:
            offsets = [TopicPartition(self.topic, partition, offset) for partition, offset in next_offsets.items()]
            self._consumer.commit(offsets=offsets, asynchronous=False)
        return again

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None


def _lane(record: EventRecord) -> str:
    return f"{record['topic']}-{record['partition']}"


def _event_record(message: Message) -> EventRecord:
    if message.error():
        raise KafkaException(message.error())
    headers: Any = message.headers() or []
    parts = {"key": message.key(), "value": message.value()}
    return {
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
        "timestamp": message.timestamp()[1],
        "timestampType": "CREATE_TIME",
        **{name: base64.b64encode(part).decode() for name, part in parts.items() if part is not None},
        "headers": [{name: array("b", value or b"").tolist()} for name, value in headers],
    }
