"""The world of a recording, before and after the upgrade. It uses Airflow's model only through its API."""

import copy
from contextlib import suppress

from headrace.model.errors import BatchIncomplete
from tests.fakes.errors import aws_error
from tests.fakes.world import World

ASSET, DAG, QUEUE, ARCHIVE = "orders", "consumer", "out.fifo", "archive"
DONE = {"batchItemFailures": []}
SWEEP, REPLAY = {"headrace": "sweep"}, {"headrace": "replay"}


class Stage:
    def __init__(self, major, folder):
        self.world = World(airflow_major=major)
        self.world.airflow.add_asset(ASSET)
        self.file = folder / "orders.toml"
        self.passed_over = []
        """Ids of events that Airflow lists with no run, as it does one that committed after a later one's run."""
        self._answer, self.world.airflow.answer = self.world.airflow.answer, self._hide_runs

    def deploy(self, *pieces):
        self.file.write_text("\n".join(pieces))
        self.function = self.world.function(self.file)

    def acknowledges(self, event):
        with suppress(BatchIncomplete):
            return self.function(event) == DONE
        return False

    def throttle_once(self):
        """After which a function shares its pause check."""
        mwaa = self.world.mwaa
        invoke = mwaa.invoke_rest_api

        def throttled(**request):
            mwaa.invoke_rest_api = invoke
            raise aws_error("ThrottlingException", 429)

        mwaa.invoke_rest_api = throttled

    def _hide_runs(self, method, path, query, body):
        status, answer = self._answer(method, path, query, body)
        if self.passed_over and method == "GET" and path.endswith("/events") and status == 200:
            answer = copy.deepcopy(answer)
            for event in answer.get("asset_events", answer.get("dataset_events")):
                if event["id"] in self.passed_over:
                    event["created_dagruns"] = []
        return status, answer
