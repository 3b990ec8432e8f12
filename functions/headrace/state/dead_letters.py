"""Dead letters: one JSON object for each record that a sink can never get as it is."""

import json
from datetime import UTC, datetime
from typing import Any

import msgspec

from headrace.model.errors import BadRecord, HeadraceError
from headrace.model.identity import Scope
from headrace.model.position import format_position
from headrace.model.record import Record

DEAD_LETTER_VERSION = 1
_LONGEST_DETAIL = 2000


class UnreadableObject(HeadraceError):
    """A stored object is not in a format that this release reads."""


class Released(msgspec.Struct, frozen=True):
    """A record that a buffer held, and that `event` therefore does not contain."""

    data: bytes | None
    structured: bool
    key: bytes | None
    headers: tuple[tuple[str, bytes | None], ...]


class DeadLetter(msgspec.Struct, frozen=True, kw_only=True):
    version: int
    id: str
    route: str
    sink: str
    generation: int
    lane: str
    position: str
    path: tuple[int, ...]
    reason: str
    detail: str
    stored_at: str
    event: dict[str, Any]
    """A Lambda event that holds just the original record."""
    released: Released | None = None

    @classmethod
    def of(cls, scope: Scope, record: Record, event: dict[str, Any], error: BadRecord, now: float) -> "DeadLetter":
        released = Released(record.data, record.structured, record.key, tuple(record.headers))
        return cls(
            version=DEAD_LETTER_VERSION,
            id=scope.record_id(record.source.lane, record.position),
            route=scope.route,
            sink=scope.sink,
            generation=scope.generation,
            lane=record.source.lane.name,
            position=format_position(record.position),
            path=record.path,
            reason=error.reason,
            detail=error.detail[:_LONGEST_DETAIL],
            stored_at=datetime.fromtimestamp(now, UTC).isoformat(),
            event=event,
            released=released if record.released else None,
        )

    def failed_again(self, error: BadRecord) -> "DeadLetter":
        return msgspec.structs.replace(self, reason=error.reason, detail=error.detail[:_LONGEST_DETAIL])

    @property
    def key(self) -> str:
        return f"{dead_letter_prefix(self.route)}{self.sink}/{self.id}.json"

    def to_bytes(self) -> bytes:
        # The standard library writes half a surrogate pair, which may be why the record is here.
        return json.dumps(msgspec.to_builtins(self)).encode()

    @classmethod
    def from_bytes(cls, body: bytes) -> "DeadLetter":
        try:
            stored = json.loads(body)
            if stored["version"] > DEAD_LETTER_VERSION:
                raise UnreadableObject("a later release of Headrace wrote this dead letter; use that release")
            return msgspec.convert(stored, cls)
        except (ValueError, KeyError, TypeError, msgspec.ValidationError):
            raise UnreadableObject("this object is not a dead letter; restore or delete it") from None


def dead_letter_prefix(route: str) -> str:
    return f"dead-letters/{route}/"
