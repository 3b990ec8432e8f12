"""A DAG that a route starts runs of."""

from headrace.airflow.api import api_for
from headrace.airflow.client import Client
from headrace.airflow.consumers import Status, status_of
from headrace.model.deadline import Deadline
from headrace.sinks.airflow_dag_run.config import AirflowDagRunSink
from headrace_cli.operations.doctor.findings import Visit
from headrace_cli.sinks.airflow_base import AirflowCliSink


class AirflowDagRun(AirflowCliSink[AirflowDagRunSink]):
    def diagnose_in_airflow(self, visit: Visit, client: Client, deadline: Deadline) -> None:
        dag_id = self.config.dag_id
        dag = api_for(client, deadline).dag(dag_id)
        if dag and dag.get("is_paused"):
            visit.warning(f"the DAG {dag_id} is paused, so its runs are made and stay queued; unpause it")
        elif dag and dag.get("scheduling_state") == "draining":
            visit.warning(f"the DAG {dag_id} is draining, so it starts no new run; unpause it")
        elif dag and status_of(dag) is not Status.REMOVED and not dag.get("has_import_errors"):
            visit.ok(f"the DAG {dag_id} is unpaused")
        else:
            visit.problem(
                f"Airflow has no active DAG {dag_id}, so records stay in the source; check that its file imports"
            )
