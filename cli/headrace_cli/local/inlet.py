"""Where a route's records go in. It is plain data, so that another process can send too."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from headrace_cli.local.aws import Clients
from headrace_cli.local.producers import Outgoing, put_on_queue, put_on_stream, put_on_topic


class Inlet(msgspec.Struct, frozen=True):
    kind: Literal["stream", "queue", "topic"]
    address: str
    """The emulator's URL, or the broker's address."""
    names: tuple[str, ...]
    """The stream's name, the queue's URL, or the topics."""

    def send(self, records: Sequence[Outgoing], topic: str | None = None) -> None:
        """Without `topic`, Kafka records go to the route's first."""
        if self.kind == "stream":
            put_on_stream(Clients(self.address)("kinesis"), self.names[0], records)
        elif self.kind == "queue":
            put_on_queue(Clients(self.address)("sqs"), self.names[0], records)
        else:
            put_on_topic(self.address, topic or self.names[0], records)
