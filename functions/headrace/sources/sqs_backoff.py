"""Failed messages wait longer each time, so that an outage uses up few of the queue's receives."""

from collections.abc import Sequence

from headrace.model.errors import describe
from headrace.model.record import SourceRecord
from headrace.model.services import Services

LONGEST_DELAY = 900
_ENTRIES_PER_CALL = 10


def delay_seconds(receive_count: int, visibility: int) -> int:
    """How long a message stays hidden after failing this receive: never less than the queue's own timeout."""
    doubled: int = max(visibility, 1) * 2 ** min(max(receive_count - 1, 0), 10)
    return max(visibility, min(doubled, LONGEST_DELAY))


class Backoff:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._visibility: dict[str, int] = {}

    def delay(self, failed: Sequence[SourceRecord], *, at_once: bool) -> None:
        """Best effort: otherwise a message comes back after the queue's own timeout."""
        messages = [source for source in failed if at_once or _receive_count(source) > 1]
        if not messages:
            return
        try:
            self._hide(messages, at_once)
        except Exception as error:
            self._services.log.warning("Failed messages could not be delayed", extra={"cause": describe(error)})

    def _hide(self, messages: Sequence[SourceRecord], at_once: bool) -> None:
        _, partition, _, region, account, name = messages[0].lane.source.split(":")
        url = f"https://sqs.{region}.amazonaws.com{'.cn' if partition == 'aws-cn' else ''}/{account}/{name}"
        sqs = self._services.aws("sqs", region)
        if url not in self._visibility:
            reply = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["VisibilityTimeout"])
            self._visibility[url] = int(reply["Attributes"]["VisibilityTimeout"])
        entries = [
            {
                "Id": str(number),
                "ReceiptHandle": source.raw["receiptHandle"],
                "VisibilityTimeout": 0 if at_once else delay_seconds(_receive_count(source), self._visibility[url]),
            }
            for number, source in enumerate(messages)
        ]
        self._services.side_by_side(
            lambda at: sqs.change_message_visibility_batch(QueueUrl=url, Entries=entries[at : at + _ENTRIES_PER_CALL]),
            range(0, len(entries), _ENTRIES_PER_CALL),
        )


def _receive_count(source: SourceRecord) -> int:
    return int((source.raw.get("attributes") or {}).get("ApproximateReceiveCount", 1))
