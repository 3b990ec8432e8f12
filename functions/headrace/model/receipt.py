"""The receipt in an asset event or a DAG run: which records it holds.

Airflow's listings mask any text that contains one of its own passwords, so whatever is matched is a digest or a number.
"""

from typing import Any

import msgspec

from headrace.model.errors import NotNow

RECEIPT_KEY = "headrace"
RECEIPT_VERSION = 1


class WakeUp(msgspec.Struct, frozen=True):
    event: int
    dags: tuple[str, ...]
    """Digests of the DAG ids for which that event had no run."""


class Receipt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: int
    route: str
    sink: str
    sender: str
    """The digest of the route and the sink."""
    source: str
    batch: bool
    """Whether the payload is a `message_batch`."""
    records: int = 0
    spans: tuple[tuple[str, str, str], ...] = ()
    """For each lane: its digest, and the first and the last position."""
    newest: float = 0
    """The latest source timestamp in the batch that the records came from."""
    large: str | None = None
    """The S3 URI of the one item, which was too large to travel."""
    wake_up: WakeUp | None = None

    def attach(self, payload: dict[str, Any]) -> dict[str, Any]:
        return {**payload, RECEIPT_KEY: msgspec.json.decode(msgspec.json.encode(self))}


class Arrival(msgspec.Struct, frozen=True):
    """Something that a sink holds, with the time at which the sink stored it."""

    at: float
    receipt: Receipt | None


def receipt_in(extra: object, sender: str) -> Receipt | None:
    """The receipt, if this sender wrote it."""
    stored = extra.get(RECEIPT_KEY) if isinstance(extra, dict) else None
    if not isinstance(stored, dict) or stored.get("sender") != sender:
        return None
    try:
        receipt = msgspec.convert(stored, Receipt)
    except msgspec.ValidationError:
        receipt = None
    if receipt is None or receipt.version > RECEIPT_VERSION:
        raise NotNow("Airflow holds a receipt that this release cannot read; deploy the release that wrote it")
    return receipt
