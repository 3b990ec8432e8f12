"""The keys and types in each command's `--json`, from running it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

KINESIS = '[source]\ntype = "Kinesis"\nstream_name = "stream"'
IDS = '[[filters]]\ntype = "Map"\nexpression = "data.id"'
FIFO = '[[sink]]\ntype = "AwsSqs"\nqueue_name = "out.fifo"'
OTHER_SINKS = """
    [[sink]]
    type = "AirflowAsset"
    name = "asset"
    mwaa_environment = "analytics"
    asset = "orders"
    [[sink]]
    type = "AirflowDagRun"
    name = "run"
    mwaa_environment = "analytics"
    dag_id = "load"
    [[sink]]
    type = "AwsS3"
    name = "archive"
    bucket = "acme-archive"
"""
WATCHERS = """
    Asset("a", watchers=[AssetWatcher(name="w", trigger=SqsSensorTrigger(sqs_queue=queue_of_the_day()))])
    Asset("b", watchers=[AssetWatcher(name="w", trigger=SqsSensorTrigger(
        sqs_queue="https://sqs.us-east-1.amazonaws.com/111122223333/changes"))])
"""
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def facts():
    for commands in (_offline, _on_a_deployment, _local, _demo):
        with pytest.MonkeyPatch.context() as patch:
            (folder := Path(commands.__name__)).mkdir()
            patch.chdir(folder)
            for command, document in commands(patch):
                yield from shape(f"{command}: ", document)


def shape(name, value):
    """A null shows only that its key exists."""
    if value is not None:
        yield f"{name} {_TYPES[type(value)]}", True
    if isinstance(value, dict):
        yield from ((f"{name}.{key}", True) for key in value)
        for key, item in value.items():
            yield from shape(f"{name}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from shape(f"{name}[]", item)


def _offline(patch):
    from tests.cli.support import headrace_json, write, write_route

    yield "init", headrace_json("init", "new", "--from", "https://example.invalid/headrace.whl")
    write("dags/watchers.py", WATCHERS)
    yield "migrate", headrace_json("migrate", "dags", "--mwaa-environment", "analytics", "--dry-run", code=1)
    write_route(KINESIS, "waiter_delay = 5", IDS, FIFO, OTHER_SINKS)
    yield "try", headrace_json("try", "orders", "--requests", input='{"id": 1}\n{"no": "id"}\n', code=1)
    write_route(KINESIS, FIFO, "groupby = 1", name="wrong")
    yield "check", headrace_json("check", code=1)


def _on_a_deployment(patch):
    from headrace.testing import kinesis_event
    from headrace_cli.local.emulator import Emulator
    from tests.cli.deployment import Deployment
    from tests.cli.support import headrace_json

    (folder := Path("emulator").absolute()).mkdir()
    with Emulator(folder) as emulator, Deployment(emulator, patch) as aws:
        aws.deploy(KINESIS, IDS, f'[sink]\ntype = "AwsS3"\nbucket = "{aws.bucket}"')
        aws.invoke(kinesis_event([{"id": 1}, {"no": "id"}]))
        aws.put_failure_object(kinesis_event([{"id": 2}], start=2))
        yield "doctor", headrace_json("doctor", code=1)
        yield "status", headrace_json("status", code=1)
        yield "dead-letters list", headrace_json("dead-letters", "list", "orders")
        yield "dead-letters show", headrace_json("dead-letters", "show", "orders", aws.keys()[0])
        yield "replay --dry-run", headrace_json("replay", "orders", "--dry-run")
        aws.serve_invocations()
        yield "replay", headrace_json("replay", "orders", code=1)
        yield "dead-letters delete", headrace_json("dead-letters", "delete", "orders", "--all", "--yes")


def _local(patch):
    from tests.cli.support import headrace_json, write_route

    write_route(KINESIS, FIFO)
    command = [sys.executable, "-m", "headrace_cli", "dev", "--json"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as dev:
        try:
            ready = json.loads(dev.stdout.readline())
            sent = headrace_json("send", "orders", '{"id": 1}')
            news = next(line for line in map(json.loads, dev.stdout) if "RecordsDelivered" in str(line))
        finally:
            dev.terminate()
    # Which other metrics grew in the same second is chance.
    news["counts"] = {"RecordsDelivered": news["counts"]["RecordsDelivered"]}
    return [("dev ready", ready), ("send", sent), ("dev news", news)]


def _demo(patch):
    """The command and its tally, without the minutes of a real Airflow."""
    from headrace_cli.local.demo import run
    from headrace_cli.local.demo.tally import Tally
    from tests.cli.support import headrace_json

    class Finished:
        def __init__(self, *_, **__):
            self.tallies = [Tally("Kinesis", "queue", 1, [{"id": 1}], ordered_by="id", received=[{"id": 1}])]

        def run(self, *_, **__):
            return True

    patch.setattr(run, "Demo", Finished)
    yield "demo", headrace_json("demo")
