"""Today's function, on a world that is rebuilt from a recording."""

from types import SimpleNamespace
from unittest.mock import patch

from headrace.task import records
from tests.fakes.world import BUCKET
from tests.release.state.stage import ARCHIVE, ASSET, DAG, QUEUE, REPLAY, SWEEP, Stage

_TRIES = 12
_SECONDS_BETWEEN_TRIES = 20


class Upgrade(Stage):
    def __init__(self, recording, folder):
        super().__init__(recording["airflow"], folder)
        world, self._recording, self._late = self.world, recording, list(recording["late"])
        for entry in recording["history"]:
            world.clock.time = entry["at"]
            self._play(entry)
        world.clock.time = recording["upgraded_at"]
        world.dynamodb.items |= {item["pk"]["S"]: item for item in recording["items"]}
        world.s3.objects |= {(bucket, key): body for bucket, key, body in recording["objects"]}
        self.passed_over = recording["passed_over"]
        # The same seed would make the new code draw the old invocations' tokens.
        world.clock.random = type(world.clock)(seed=1).random
        self.deploy(recording["route"])
        if recording["throttled"]:
            self.throttle_once()

    def _play(self, entry):
        match entry:
            case {"step": "post", "path": path, "body": body}:
                status, answer = self.world.airflow.answer("POST", path, {}, body)
                if status != 200:
                    raise RuntimeError(f"Airflow's model refuses what the release posted: {status} {answer}")
            case {"step": "send", "request": request}:
                self.world.sqs.send_message_batch(**request)
            case {"step": "schedule"}:
                self.world.airflow.schedule()

    def carry_on(self):
        """Returns whether the source drained. Lambda's retries begin at once, while old holds still last."""
        drained = all(self._retry(lambda batch=batch: self.acknowledges(batch)) for batch in self._recording["batches"])
        self._retry(lambda: not self.function(REPLAY)["kept"])
        return drained

    def _retry(self, succeeds):
        for _ in range(_TRIES):
            done = succeeds()
            while self._late:
                self._play(self._late.pop(0))
            if done:
                return True
            self.world.clock.sleep(_SECONDS_BETWEEN_TRIES)
        return False

    def sweeps(self, count):
        for _ in range(count):
            self.world.airflow.schedule()
            self.world.clock.sleep(60)
            self.function(SWEEP)

    def waiting_for_replay(self):
        return [key for prefix in ("dead-letters/", "aws/lambda/") for key in self.world.s3.under(BUCKET, prefix)]

    def arrived(self):
        """What consumers read, by kind of sink. Tasks read with today's `headrace.task.records`."""
        world = self.world
        events = [SimpleNamespace(timestamp=at, extra=extra) for at, extra in enumerate(world.airflow.extras(ASSET))]
        of_events = {"triggering_asset_events": {ASSET: events}, "dag_run": SimpleNamespace(dag_id=DAG, conf={})}
        of_runs = [{"dag_run": SimpleNamespace(dag_id=DAG, conf=run.get("conf"))} for run in world.airflow.runs]
        with patch("boto3.client", return_value=world.s3):
            found = {
                "asset": list(records(of_events)),
                "runs": [value for context in of_runs for value in records(context)],
                "queue": world.sqs.bodies(QUEUE),
                "bucket": sorted(body.decode() for body in world.s3.under(ARCHIVE).values()),
            }
        arrange = list if self._recording["ordered"] else sorted
        return {sink: arrange(values) for sink, values in found.items() if values}
