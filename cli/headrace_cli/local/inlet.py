"""Where a route's records go in. It is plain data, so that another process can send too."""

from collections.abc import Sequence

import msgspec
from botocore.exceptions import BotoCoreError, ClientError

from headrace.model.services import AwsClients
from headrace_cli.local.aws import Clients
from headrace_cli.local.errors import StandInError
from headrace_cli.local.producers import Outgoing
from headrace_cli.sources import source_class


class Inlet(msgspec.Struct, frozen=True):
    component: str
    """The source's name, such as `kinesis`."""
    address: str
    """The emulator's URL, or the broker's address."""
    names: tuple[str, ...]
    """The stream's name, the queue's URL, or the topics."""

    @property
    def kind(self) -> str:
        return source_class(self.component).noun

    @property
    def client(self) -> AwsClients:
        return Clients(self.address)

    def send(self, records: Sequence[Outgoing], topic: str | None = None) -> None:
        """Without `topic`, Kafka records go to the route's first."""
        source = source_class(self.component)
        try:
            source.put(self, topic if topic and source.has_topics else self.names[0], records)
        except (BotoCoreError, ClientError) as error:
            raise StandInError(str(error)) from None
