"""The user's MWAA environment, the run's own DAG in it, and calls to it through the function's own transport."""

import threading
from typing import Any, NamedTuple

from headrace.airflow.client import Client
from headrace.model.deadline import Deadline
from headrace.model.errors import HeadraceError
from headrace.sinks.airflow_dag_run.config import AirflowDagRunSink

_DAG_FILE = '''"""Made by Headrace's smoke test, which deletes it again."""
from datetime import datetime

try:
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, Asset
except ImportError:
    from airflow import DAG
    from airflow.datasets import Dataset as Asset
    from airflow.operators.empty import EmptyOperator

with DAG(
    {dag_id!r}, schedule=[Asset({asset!r})], start_date=datetime(2024, 1, 1), catchup=False,
    is_paused_upon_creation=False,
):
    EmptyOperator(task_id="takes_no_worker")
'''
_CALL_SECONDS = 60


class Answer(NamedTuple):
    meaning: int | str
    """What the function makes of it: a status, or the name of the error that it raises."""
    body: Any
    raw: str
    """MWAA's own status and error."""

    def __str__(self):
        return f"{self.raw}, taken as {self.meaning}"


class Environment:
    def __init__(self, site):
        self._site, self._uploaded, self._last = site, None, threading.local()
        self.name, self.dag_id, self.asset = site.mwaa_environment, site.name, f"smoke://{site.name}"
        self.settings = site.account("mwaa").get_environment(Name=self.name)["Environment"]
        self.major = int(self.settings["AirflowVersion"].partition(".")[0])
        self.private = self.settings["WebserverAccessMode"] == "PRIVATE_ONLY"
        self._services = site.account.services()
        sink = AirflowDagRunSink(mwaa_environment=self.name, dag_id=self.dag_id)
        self._transport = Client(sink, self._services).transport
        site.account("mwaa", retry=False).meta.events.register("after-call.mwaa.InvokeRestApi", self._note)

    def call_at_once(self, method, path, body=None, **query):
        clock, self._last.raw = self._services.clock, "no answer"
        deadline = Deadline(clock, clock.now() + _CALL_SECONDS, _CALL_SECONDS)
        try:
            reply = self._transport.request(method, path, query, body, deadline)
        except HeadraceError as error:
            return Answer(type(error).__name__, None, self._last.raw)
        return Answer(reply.status, reply.body, self._last.raw)

    def call(self, method, path, body=None, **query):
        """Slowly, since the environment's other callers share its quota."""
        self._services.clock.sleep(0.5)
        return self.call_at_once(method, path, body, **query)

    def post_run(self, run_id, conf):
        body = {"dag_run_id": run_id, "conf": conf} | ({"logical_date": None} if self.major > 2 else {})
        return self.call("POST", f"/dags/{self.dag_id}/dagRuns", body)

    def runs(self):
        return self._listed(f"/dags/{self.dag_id}/dagRuns", "dag_runs")

    def events(self):
        kind = "asset" if self.major > 2 else "dataset"
        return [
            event
            for asset in self._listed(f"/{kind}s", f"{kind}s", uri_pattern=self.asset)
            for event in self._listed(f"/{kind}s/events", f"{kind}_events", **{f"{kind}_id": asset["id"]})
        ]

    def add_dag(self):
        bucket, folder = self.settings["SourceBucketArn"].rpartition(":")[2], self.settings["DagS3Path"].strip("/")
        file = {"Bucket": bucket, "Key": f"{folder}/{self.dag_id.replace('-', '_')}.py"}
        text = _DAG_FILE.format(dag_id=self.dag_id, asset=self.asset)
        version = self._site.account("s3").put_object(**file, Body=text.encode()).get("VersionId")
        self._uploaded = file | ({"VersionId": version} if version else {})
        assert self._site.wait(lambda: self._dag().meaning == 200), f"Airflow has no DAG {self.dag_id}: {self._dag()}"

    def remove_dag(self):
        if not self._uploaded:
            return
        self._site.account("s3").delete_object(**self._uploaded)
        # While Airflow still has the file, it would bring a deleted DAG back.
        assert self._site.wait(self._file_is_gone), f"Airflow still has the file of {self.dag_id}; delete that DAG"
        answer = self.call("DELETE", f"/dags/{self.dag_id}", {})  # Airflow 2 refuses an empty body that is called JSON
        assert answer.meaning in (200, 204, 404), f"{answer}; delete the DAG {self.dag_id}"

    def _dag(self):
        return self.call("GET", f"/dags/{self.dag_id}")

    def _file_is_gone(self):
        dag = self._dag()
        return dag.body.get("is_stale", not dag.body.get("is_active")) if dag.meaning == 200 else dag.meaning == 404

    def _listed(self, path, key, **query):
        answer = self.call("GET", path, **query)
        return answer.body[key] if answer.meaning == 200 else []

    def _note(self, http_response, parsed, **_):
        error = parsed.get("Error", {})
        words = (f"HTTP {http_response.status_code}", error.get("Code"), (error.get("Message") or "")[:200])
        self._last.raw = " ".join(filter(None, words))
