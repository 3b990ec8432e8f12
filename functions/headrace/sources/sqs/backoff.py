"""Failed messages wait longer each time, so that an outage uses up few of the queue's receives."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace.model import counters
from headrace.model.errors import describe
from headrace.model.record import SourceRecord
from headrace.model.services import Services

LONGEST_DELAY = 900
_ENTRIES_PER_CALL = 10
_READ_AGAIN_SECONDS = 300


def delay_seconds(receive_count: int, visibility: int) -> int:
    """How long a message stays hidden after failing this receive: never less than the queue's own timeout."""
    doubled: int = max(visibility, 1) * 2 ** min(max(receive_count - 1, 0), 10)
    return max(visibility, min(doubled, LONGEST_DELAY))


class _Queue(NamedTuple):
    visibility: int
    most_receives: float
    read_at: float


class Backoff:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._queues: dict[str, _Queue] = {}

    def delay(self, failed: Sequence[SourceRecord], *, at_once: bool) -> dict[SourceRecord, int]:
        """For how long each stays hidden. Best effort: otherwise a message comes back after the queue's own timeout."""
        delays: dict[SourceRecord, int] = {}
        if not failed:
            return delays
        try:
            _, partition, _, region, account, name = failed[0].lane.source.split(":")
            url = f"https://sqs.{region}.amazonaws.com{'.cn' if partition == 'aws-cn' else ''}/{account}/{name}"
            sqs = self._services.aws("sqs", region)
            queue = self._queue(sqs, url)
            self._report_last_receives(sum(_receive_count(source) >= queue.most_receives for source in failed))
            delays = {one: 0 if at_once else delay_seconds(_receive_count(one), queue.visibility) for one in failed}
            self._hide(sqs, url, {one: delay for one, delay in delays.items() if at_once or _receive_count(one) > 1})
        except Exception as error:
            self._services.log.warning("Failed messages could not be delayed", extra={"cause": describe(error)})
        return delays

    def _queue(self, sqs: Any, url: str) -> _Queue:
        now = self._services.clock.now()
        if url not in self._queues or now - self._queues[url].read_at > _READ_AGAIN_SECONDS:
            names = ["VisibilityTimeout", "RedrivePolicy"]
            attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"]
            most_receives = json.loads(attributes.get("RedrivePolicy") or "{}").get("maxReceiveCount", "inf")
            self._queues[url] = _Queue(int(attributes["VisibilityTimeout"]), float(most_receives), now)
        return self._queues[url]

    def _report_last_receives(self, count: int) -> None:
        if count:
            self._services.count(counters.LAST_RECEIVES, count)
            self._services.log.error(
                "Messages failed their last receive, and move to the queue's dead-letter queue",
                extra={"messages": count},
            )

    def _hide(self, sqs: Any, url: str, delays: dict[SourceRecord, int]) -> None:
        entries = [
            {"Id": str(number), "ReceiptHandle": source.raw["receiptHandle"], "VisibilityTimeout": delay}
            for number, (source, delay) in enumerate(delays.items())
        ]
        self._services.side_by_side(
            lambda at: sqs.change_message_visibility_batch(QueueUrl=url, Entries=entries[at : at + _ENTRIES_PER_CALL]),
            range(0, len(entries), _ENTRIES_PER_CALL),
        )


def _receive_count(source: SourceRecord) -> int:
    return int((source.raw.get("attributes") or {}).get("ApproximateReceiveCount", 1))
