"""A DAG run for each batch or record, with the watcher's payload in its `conf`."""

from collections.abc import Iterator, Sequence

from headrace.airflow.api import api_for
from headrace.airflow.client import Conflict
from headrace.model.deadline import Deadline
from headrace.model.identity import Scope
from headrace.model.outcome import AlreadyStored, Outcome, Parcel
from headrace.model.receipt import Arrival
from headrace.model.services import Services
from headrace.route.model import AirflowDagRunSink
from headrace.sinks.airflow_base import AirflowBase
from headrace.sources.base import Source


class AirflowDagRun(AirflowBase):
    """The run id alone does not prevent repeats: a retried SQS batch can begin with another message."""

    in_conf = True

    def __init__(self, config: AirflowDagRunSink, scope: Scope, source: Source, services: Services) -> None:
        super().__init__(config, scope, source, services, alone=config.per == "record")
        self._dag_id = config.dag_id

    def send(self, parcels: Sequence[Parcel], deadline: Deadline) -> Sequence[Outcome]:
        first = parcels[0].record
        run_id = f"headrace__{self.scope.record_id(first.source.lane, first.position)}"
        api = api_for(self.client, deadline)
        try:
            api.post_run(self._dag_id, run_id, self._content(parcels))
        except Conflict:
            # Airflow 2 gives the same answer for two runs in one microsecond.
            if run := api.find_run(self._dag_id, run_id):
                raise AlreadyStored(next(self._arrivals([run]))) from None
            raise
        return [None] * len(parcels)

    def read_back(self, since: float, until: float, deadline: Deadline) -> Iterator[Arrival]:
        return self._arrivals(api_for(self.client, deadline).runs(self._dag_id, since, until))
