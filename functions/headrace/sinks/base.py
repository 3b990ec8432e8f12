"""What a sink is."""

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
    scope: Scope
    limits: CallLimits
    settle_seconds: float = 0
    """Above zero where a repeated send would store a record twice. Such a sink has a `read_back`."""

    @abstractmethod
    def prepare(self, record: Record) -> Parcel:
        """Makes no call. Raises BadRecord for what the sink could never take."""

    def check_ready(self, deadline: Deadline) -> None:  # noqa: B027 - most sinks are always ready
        """Raise NotNow if records should stay in the source. It comes before the first `prepare` and any claim."""

    @abstractmethod
    def send(self, parcels: Sequence[Parcel], deadline: Deadline) -> Sequence[Outcome]:
        """One outcome for each parcel.

        For the call as a whole it raises NotNow, OutcomeUnknown, AlreadyStored, or BadRecord if any one is bad.
        """

    def read_back(self, since: float, until: float, deadline: Deadline) -> Iterator[Arrival]:
        """All that the sink stored in that time, oldest first. Raises NotNow when it cannot go on."""
        return iter(())

    def sweep(self, deadline: Deadline, send_once: SendOnce) -> None:  # noqa: B027 - most sinks need no sweep
        """Once a minute, see to it that what was delivered is also acted on. Raises NotNow."""
