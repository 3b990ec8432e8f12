"""Runs a release's function on that release's fakes, and notes all that it leaves behind."""

import json
from contextlib import suppress

from tests.fakes.world import BUCKET, FUNCTION_NAME, Killed
from tests.release.state.stage import SWEEP, Stage


class Recorder(Stage):
    def __init__(self, major, folder):
        super().__init__(major, folder)
        self.post_event = "POST /assets/events" if major == 3 else "POST /datasets/events"
        self._history, self._late = [], []
        airflow, sqs = self.world.airflow, self.world.sqs
        answer, send = airflow.answer, sqs.send_message_batch

        def noting_posts(method, path, query, body):
            status, reply = answer(method, path, query, body)
            if method == "POST" and status == 200:
                self._note("post", path=path, body=body)
            return status, reply

        def noting_sends(**request):
            reply = send(**request)
            stored = {entry["Id"] for entry in reply["Successful"]}
            if entries := [entry for entry in request["Entries"] if entry["Id"] in stored]:
                self._note("send", request=request | {"Entries": entries})
            return reply

        airflow.answer, sqs.send_message_batch = noting_posts, noting_sends

    def _note(self, step, **details):
        self._history.append({"at": self.world.clock.now(), "step": step, **json.loads(json.dumps(details))})

    def deliver(self, event):
        assert self.acknowledges(event), str(self.world.log)

    def kill(self, call, event, *, stored):
        self.world.fail(call, Killed(), stored=stored)
        with suppress(Killed):
            self.function(event)
            raise AssertionError(f"the function never called {call}")

    def keep_in_flight(self):
        """Airflow stores the last request only after the new code's first try."""
        request = self.world.calls[-1].request
        self._late.append({"step": "post", "path": request["Path"], "body": request["Body"]})

    def schedule(self):
        self._note("schedule")
        self.world.airflow.schedule()

    def sweep(self):
        self.world.clock.sleep(60)
        self.function(SWEEP)

    def give_up(self, event):
        """Lambda's failure object for a Kinesis batch."""
        context = {"functionArn": f"arn:aws:lambda:us-east-1:123456789012:function:{FUNCTION_NAME}"}
        key = "aws/lambda/mapping/shardId-000000000000/2026/01/01/2026-01-01T00.00.00-0"
        self.world.s3.objects[BUCKET, key] = json.dumps(
            {"requestContext": context, "payload": json.dumps(event)}
        ).encode()

    def wrote(self, word):
        """Whether the state holds what its scenario is about."""
        return word in str([self.world.dynamodb.items, self.world.s3.objects, self._history])

    def upgrade(self, *batches, arrive, needs=(), route=(), ordered=True, throttled=False):
        """The recording. `batches` are what Lambda brings next, and `route` is a mended one.

        `arrive` is all that each kind of sink must hold in the end. `needs` names the parts of the state
        without which that goes wrong.
        """
        return {
            "airflow": self.world.airflow.major,
            "route": "\n".join(route) or self.file.read_text(),
            "upgraded_at": self.world.clock.now(),
            "items": list(self.world.dynamodb.items.values()),
            "objects": [[bucket, key, body] for (bucket, key), body in self.world.s3.objects.items()],
            "history": self._history,
            "passed_over": self.passed_over,
            "late": self._late,
            "throttled": throttled,
            "batches": batches,
            "arrive": arrive,
            "ordered": ordered,
            "needs": needs,
        }
