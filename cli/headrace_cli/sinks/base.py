"""What the command asks of a sink."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from headrace.sinks.config import SinkConfig

if TYPE_CHECKING:
    from headrace_cli.local.resources import Servers
    from headrace_cli.operations.doctor.findings import Visit

Config = TypeVar("Config", bound=SinkConfig)


class CliSink(ABC, Generic[Config]):
    needs_airflow: ClassVar[bool] = False
    """Whether `dev` must start one."""

    def __init__(self, config: Config) -> None:
        self.config = config

    @abstractmethod
    def diagnose(self, visit: "Visit") -> None:
        """For `doctor`: look at the live destination. It must only read."""

    @abstractmethod
    def create_locally(self, servers: "Servers") -> dict[str, Any]:
        """For `dev`: create the destination, and return the keys that lead there and away from the real one."""
