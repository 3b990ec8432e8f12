"""What a decoder is."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from headrace.model.record import Headers, Record


class Unwrapped(NamedTuple):
    """What was inside an envelope, with the attributes that were on it."""

    data: bytes
    headers: Headers
    attributes: dict[str, dict[str, str]]


class Decoder(Protocol):
    name: str
    """As written in the route file. Dead letters name the step by it."""

    splits: bool
    """Whether one input can give several outputs."""

    def decode(self, data: bytes, record: Record) -> Iterable[bytes | Unwrapped]:
        """The records inside `data`: none for a control message.

        `record` is what the source gave, for its headers and metadata. Raises BadRecord or NotNow.
        """
