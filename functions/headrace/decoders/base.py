"""What a decoder is."""

from collections.abc import Iterable
from typing import Protocol

from headrace.model.record import Record


class Decoder(Protocol):
    name: str
    """As written in the route file. Dead letters name the step by it."""

    splits: bool
    """Whether one input can give several outputs."""

    def decode(self, data: bytes, record: Record) -> Iterable[bytes]:
        """The records inside `data`: none for a control message.

        `record` is what the source gave, for its headers and metadata. Raises BadRecord or NotNow.
        """
