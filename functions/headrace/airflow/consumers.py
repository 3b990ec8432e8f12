"""What decides whether a DAG gets an asset event."""

from enum import Enum, auto
from functools import cache, cached_property

from headrace.airflow.api import Api, Entry


class Status(Enum):
    RUNNING = auto()
    PAUSED = auto()
    """Or draining. Airflow queues no event for it."""
    BROKEN = auto()
    REMOVED = auto()
    PARTITIONED = auto()
    """It takes only events that have a partition key, which ours lack."""
    HIDDEN = auto()
    """Our user may not read it, as when it belongs to another team. Airflow then queues no event of ours for it."""


class Intake(Enum):
    """Which events a DAG's next run takes."""

    SINCE_LAST_RUN = auto()
    """Up to Airflow 3.3: those between the run before it and the moment at which it was queued."""
    OWN_ROW = auto()
    """From 3.4: those that were queued for it, each when it was stored."""
    BACKLOG = auto()
    """From 3.4, with `catchup=True`: all that it has not had."""
    UNKNOWN = auto()
    """One of the last two, where the DAG's id is too long to ask MWAA which."""


def status_of(dag: Entry | None) -> Status:
    if dag is None:
        return Status.REMOVED
    if not dag:
        return Status.HIDDEN
    is_broken = dag.get("has_import_errors")
    if not is_broken and (dag.get("is_stale") or dag.get("is_active") is False):
        return Status.REMOVED
    if dag.get("timetable_partitioned"):
        return Status.PARTITIONED
    if dag.get("is_paused") or dag.get("scheduling_state", "active") != "active":
        return Status.PAUSED
    return Status.BROKEN if is_broken else Status.RUNNING


class Consumers:
    """Asks Airflow each thing once, so it serves for one check or one sweep. Every method raises NotNow."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._dag = cache(api.dag)
        self._details = cache(api.dag_details)

    @cached_property
    def queues_each_event(self) -> bool:
        return self._api.queues_each_event()

    def status(self, dag_id: str) -> Status:
        return status_of(self._dag(dag_id))

    def has_import_errors(self, dag_id: str) -> bool:
        return bool((self._dag(dag_id) or {}).get("has_import_errors"))

    def intake(self, dag_id: str) -> Intake:
        if not self.queues_each_event:
            return Intake.SINCE_LAST_RUN
        if (details := self._details(dag_id)) is None:
            return Intake.UNKNOWN
        return Intake.BACKLOG if details.get("catchup") else Intake.OWN_ROW

    def catches_up(self, dag_id: str) -> bool:
        """Whether it later gets the events that were stored while nothing was queued for it."""
        return self.intake(dag_id) in (Intake.SINCE_LAST_RUN, Intake.BACKLOG)
