"""What a sink is. Each derives from `IdempotentSink` or `ReadBackSink`, which decides how it avoids repeats."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from headrace.model.deadline import Deadline
from headrace.model.identity import Scope
from headrace.model.outcome import CallLimits, Outcome, Parcel
from headrace.model.receipt import Arrival
from headrace.model.record import Record

SendOnce = Callable[["Sink", Sequence[Record], Deadline], None]
"""Delivers records that a sink made itself, each once. Raises NotNow and BadRecord."""


class Sink(ABC):
    """A route makes its sink as `Sink(config, scope, source, services)`. That must set the two attributes below."""

    scope: Scope
    limits: CallLimits

    @abstractmethod
    def prepare(self, record: Record) -> Parcel:
        """Makes no call. Raises BadRecord for what the sink could never take."""

    def check_ready(self, deadline: Deadline) -> None:  # noqa: B027 - most sinks are always ready
        """Raise NotNow if records should stay in the source. It comes before the first `prepare` and any claim."""

    @abstractmethod
    def send(self, parcels: Sequence[Parcel], deadline: Deadline) -> Sequence[Outcome]:
        """One outcome for each parcel.

        For the call as a whole it raises NotNow, OutcomeUnknown, or BadRecord if any one is bad.
        """

    def sweep(self, deadline: Deadline, send_once: SendOnce) -> None:  # noqa: B027 - most sinks need no sweep
        """Once a minute, see to it that what was delivered is also acted on. Raises NotNow."""


class IdempotentSink(Sink):
    """A send in doubt is simply repeated. Each record must travel under its id, by which a repeat is known."""


class ReadBackSink(Sink):
    """A repeated send would store its records twice, so each send carries a receipt that can be looked up.

    Its `send` may also raise AlreadyStored. Its calls go one at a time, and keep each lane's order.
    """

    settle_seconds: float
    """For how long after a send is given up the sink may still store it."""

    @abstractmethod
    def read_back(self, since: float, until: float, deadline: Deadline) -> Iterator[Arrival]:
        """All that the sink stored in that time, oldest first. Raises NotNow when it cannot go on."""
