"""The services' side of a request: the fakes, their own ways to fail, and telling the checker what they stored."""

import json
from contextlib import suppress

from botocore.exceptions import ClientError

from tests.fakes.errors import aws_error
from tests.fakes.world import BUCKET
from tests.simulation import payloads
from tests.simulation.workload import SMALL_QUEUE_BYTES

AIRFLOW_SKEW = 59.0
"""With a function's own second, the minute that the promise allows."""
_MWAA_RESPONSE_BYTES = 5000
"""Scaled down with the events: room for the largest, and for few of them on a page."""


class Backends:
    def __init__(self, stage):
        self._stage = stage
        self._world = world = stage.world
        self._faults, self._checker = stage.faults, stage.checker
        self._airflow_answer, world.airflow.answer = world.airflow.answer, self._answer_as_airflow
        self._page_size = stage.random.choice([1, 3, 100])
        self._scheduler_is_due = False
        world.airflow.skew = stage.skew(AIRFLOW_SKEW)
        world.mwaa.largest_response = _MWAA_RESPONSE_BYTES
        world.sqs.maximum_size = SMALL_QUEUE_BYTES
        world.sqs.fails = self._fail_entry
        self._sender = None
        self._begun_at = None
        world.airflow.minor = stage.plan.airflow[1]
        world.airflow.secret = stage.random.choice(["", "", "", "blue"])
        world.airflow.scheduler.on_run = self._start_run
        for target in stage.plan.targets:
            if target.is_asset:
                world.airflow.add_asset(target.name, target.consumers)
                for dag_id in target.consumers:
                    world.airflow.habits[dag_id].catchup = dag_id.endswith("catchup")
            elif target.is_airflow:
                world.airflow.add_dag(target.name)

    def serve(self, call, invocation, *, answered, begun_at=None):
        """`begun_at` is when Airflow stamped an event that it only now commits."""
        timeline = self._stage.timeline
        if timeline.trace is not None:
            timeline.note(invocation.name, call.name, "" if answered else "(unanswered)")
        self._sender, self._begun_at = invocation, begun_at
        try:
            if call.operation == "send_message_batch":
                return self._send_messages(call.request, answered)
            return self._perform(call)
        except ClientError as error:
            code = error.response["Error"]["Code"]
            timeline.note(invocation.name, call.name, "ends in", error.response.get("RestApiStatusCode", code))
            if call.service == "mwaa" and code == "ValidationException" and len(call.request["Path"]) <= 64:
                self._faults.count("response too large")
            raise
        except Exception as error:
            # The function would take a fake's complaint for an outage.
            self._checker.crashed(f"the fake of {call.name}", error)
            raise

    def serve_unheard(self, call, invocation, begun_at=None):
        with suppress(ClientError):
            self.serve(call, invocation, answered=False, begun_at=begun_at)

    def upset(self, dag_id, fault, *, is_on):
        airflow = self._world.airflow
        self._stage.timeline.note("airflow", dag_id, "is a" if is_on else "is no longer a", fault)
        match fault:
            case "paused DAG":
                airflow.dags[dag_id]["is_paused"] = is_on
            case "draining DAG":
                airflow.dags[dag_id]["scheduling_state"] = "draining" if is_on else "active"
            case "DAG at max_active_runs":
                airflow.habits[dag_id].busy = is_on
            case "DAG of another team":
                airflow.habits[dag_id].other_team = is_on
        self._schedule_soon()

    def _perform(self, call):
        request = call.request
        if call.operation == "transact_write_items" and self._faults.strikes("cancelled transaction", 2):
            self._sender.may_forget = True
            reasons = [{"Code": "TransactionConflict"} for _ in request["TransactItems"]]
            raise aws_error("TransactionCanceledException", CancellationReasons=reasons)
        if call.operation == "batch_get_item" and self._faults.strikes("unprocessed keys", 2):
            return {"Responses": {}, "UnprocessedKeys": request["RequestItems"]}
        fake = self._world.web_server if call.service == "http" else getattr(self._world, call.service)
        reply = getattr(fake, call.operation)(**request)
        if call.operation == "put_object" and request["Bucket"] != BUCKET:
            self._checker.arrived(request["Bucket"], request["Body"], self._sender, identity=request["Key"])
        elif call.operation == "put_object" and request["Key"].startswith("dead-letters/"):
            self._checker.dead_lettered(request["Key"], *payloads.in_dead_letter(request["Body"], self._stage.workload))
        return reply

    def _send_messages(self, request, answered):
        queue = request["QueueUrl"].rpartition("/")[2]
        sink, stored = queue.removesuffix(".fifo"), self._world.sqs.messages[queue]
        before = len(stored)
        reply = self._world.sqs.send_message_batch(**request)
        failed = {entry["Id"] for entry in reply["Failed"]}
        for message in request["Entries"]:
            data = payloads.in_message(message, self._world.s3)
            if message["Id"] in failed:
                self._checker.entry_failed(sink, data)
                continue
            identity = message["MessageAttributes"]["headrace.id"]["StringValue"]
            if any(message is one for one in stored[before:]):
                group = message.get("MessageGroupId")
                self._checker.arrived(sink, data, self._sender, identity=identity, group=group, answered=answered)
            if answered:
                self._checker.heard(sink, data, self._sender, identity)
        return reply

    def _fail_entry(self, message):
        if self._refuses([payloads.in_message(message, self._world.s3)]):
            return "InvalidMessageContents"
        return "InternalError" if self._faults.strikes("failed entry in a 200", 2) else None

    def _refuses(self, records):
        refuses = not self._stage.is_fixed and any(b'"refused"' in data[:400] for data in records)
        if refuses:
            self._faults.count("record refused by the sink")
        return refuses

    def _answer_as_airflow(self, method, path, query, body):
        if method == "POST":
            return self._post(path, body)
        if path.endswith(("/events", "/dagRuns")):
            if self._faults.strikes("failing read-back"):
                return 500, {}
            query = query | {"limit": min(int(query["limit"]), self._page_size)}
            if int(query.get("offset", 0)) and not query["order_by"].startswith("-"):
                self._faults.count("paged read-back")
        return self._airflow_answer(method, path, query, body)

    def _post(self, path, body):
        records = payloads.in_airflow(body.get("extra") or body["conf"], self._world.s3)
        if self._refuses(records):
            return 413, {}
        if "extra" in body and self._begun_at:
            self._world.airflow.commit_seconds = self._stage.timeline.time - self._begun_at
        status, stored = self._airflow_answer("POST", path, {}, body)
        if status == 409:
            self._faults.count("409 for a run")
        if status == 200:
            sink = stored.get("name") or stored["dag_id"]
            if not payloads.is_posted_again(body.get("extra", {})):
                for data in records:
                    self._checker.arrived(sink, data, self._sender)
            if "extra" in stored:
                self._stage.timeline.note(
                    sink, "stores event", stored["id"], body["extra"]["headrace"].get("again", "")
                )
                is_masked = stored["extra"].get("payload") != body["extra"].get("payload")
                if is_masked:
                    self._faults.count("masked payload")
                self._stage.tasks.stored(self._world.airflow.events[-1], records, is_masked=is_masked)
                self._schedule_soon()
            if len(json.dumps(stored)) > _MWAA_RESPONSE_BYTES - 200:
                self._checker.fail("an event is far larger than max_event_bytes")
        return status, stored

    def _start_run(self, run):
        self._stage.timeline.note("airflow", "runs", run.dag_id, "with", [event["id"] for event in run.events])
        self._stage.tasks.ran(run.dag_id, run.events)

    def _schedule_soon(self):
        if not self._scheduler_is_due:
            self._scheduler_is_due = True
            self._stage.timeline.after(90 if self._faults.strikes("busy scheduler") else 0.7, self._schedule)

    def _schedule(self):
        airflow, self._scheduler_is_due = self._world.airflow, False
        waiting = {event["id"] for event in airflow.events if not event["created_dagruns"]}
        airflow.schedule()
        taken = {event["id"] for event in airflow.events if event["created_dagruns"]} & waiting
        if taken and self._faults.strikes("event of a queued run"):
            airflow.unlistable |= taken
            self._stage.timeline.after(200 * self._stage.random.random(), airflow.unlistable.clear)
