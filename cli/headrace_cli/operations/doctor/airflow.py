"""Airflow as the route finds it: the environment, the asset or DAG, and any watcher that is left."""

from headrace.airflow.api import Api, api_for
from headrace.airflow.client import Client
from headrace.airflow.consumers import Status, status_of
from headrace.model.deadline import Deadline
from headrace.route.model import AirflowAssetSink, AirflowDagRunSink, AirflowSink
from headrace_cli.operations.doctor import consumers
from headrace_cli.operations.doctor.findings import Visit

_MWAA_CALLS_PER_SECOND = 10
_PATIENCE_SECONDS = 120


def check(visit: Visit, sink: AirflowAssetSink | AirflowDagRunSink) -> None:
    if sink.mwaa_environment:
        absent = f"the MWAA environment {sink.mwaa_environment} does not exist; check its name and the Region"
        with visit.checking(f"sink {sink.name}", absent):
            _environment(visit, sink)
        if visit.findings[-1].message == absent:
            return
        with visit.checking(f"limits {sink.name}"):
            _limits(visit, sink)
    services = visit.account.services()
    client = Client(sink, services)
    deadline = Deadline(services.clock, services.clock.now() + _PATIENCE_SECONDS, _PATIENCE_SECONDS)
    api = api_for(client, deadline)
    if isinstance(sink, AirflowDagRunSink):
        _dag(visit, api, sink.dag_id)
    elif (asset := api.find_asset(sink.asset)) is None:
        visit.problem(
            f"Airflow has no active asset named {sink.asset!r}, so records stay in the source; "
            "check the name, and that its DAG file imports"
        )
    else:
        consumers.check(visit, api, sink, asset)
        if client.major_version(deadline) > 2:  # Airflow 2 has no watchers
            _watchers(visit, client.get(f"/assets/{asset.id}", {}, deadline).get("watchers"))


def _environment(visit: Visit, sink: AirflowSink) -> None:
    environment = visit.account("mwaa").get_environment(Name=sink.mwaa_environment)["Environment"]
    state, version = environment["Status"].lower(), environment["AirflowVersion"]
    if tuple(map(int, version.split(".")[:2])) < (2, 9):
        visit.problem(f"{sink.mwaa_environment} runs Airflow {version}, and a route needs 2.9 or later")
    else:
        (visit.ok if state == "available" else visit.warning)(
            f"{sink.mwaa_environment} is {state}, on Airflow {version}"
        )
    private = environment.get("WebserverAccessMode") == "PRIVATE_ONLY"
    if private and sink.auth == "web_login" and not visit.route.function.subnet_ids:
        visit.problem(
            "its web server is private and the route names no VPC; add subnet_ids and security_group_ids to "
            '[function], or use auth = "invoke"'
        )


def _limits(visit: Visit, sink: AirflowAssetSink | AirflowDagRunSink) -> None:
    if sink.auth == "web_login":
        visit.ok("web_login is not bound by InvokeRestApi's limit of calls")
        return
    limit = f"MWAA takes {_MWAA_CALLS_PER_SECOND} calls a second for the whole environment"
    alone = (
        sink.per == "record" if isinstance(sink, AirflowDagRunSink) else sink.one_event_per_record(visit.route.source)
    )
    if alone:
        visit.warning(f'{limit}, and each record is a call; for more, send batches or set auth = "web_login"')
    elif (visit.lanes or 0) > _MWAA_CALLS_PER_SECOND:
        visit.warning(f'{limit}, so {visit.lanes} invocations at once wait their turn; auth = "web_login" lifts that')
    else:
        visit.ok(f"{limit}, and each batch is a call")


def _dag(visit: Visit, api: Api, dag_id: str) -> None:
    dag = api.dag(dag_id)
    if dag and dag.get("is_paused"):
        visit.warning(f"the DAG {dag_id} is paused, so its runs are made and stay queued; unpause it")
    elif dag and dag.get("scheduling_state") == "draining":
        visit.warning(f"the DAG {dag_id} is draining, so it starts no new run; unpause it")
    elif dag and status_of(dag) is not Status.REMOVED and not dag.get("has_import_errors"):
        visit.ok(f"the DAG {dag_id} is unpaused")
    else:
        visit.problem(f"Airflow has no active DAG {dag_id}, so records stay in the source; check that its file imports")


def _watchers(visit: Visit, watchers: list[dict[str, str]] | None) -> None:
    if watchers is None:
        visit.note("this Airflow does not list an asset's watchers; see for yourself that `watchers=` is gone")
    elif watchers:
        names = ", ".join(watcher["name"] for watcher in watchers)
        visit.problem(f"the asset still has a watcher ({names}), which repeats or takes records; remove `watchers=`")
    else:
        visit.ok("the asset has no watcher")
