"""What `doctor` finds, and the resources on ministack that it looks at."""

import io
import zipfile
from types import SimpleNamespace

from headrace.route import defaults, load_route
from headrace_cli.operations.doctor.findings import Visit
from headrace_cli.sources import source_for
from tests.cli.support import ASSET, headrace_json, write_route

BROKERS = '[source]\ntype = "Kafka"\nbootstrap_servers = ["b.invalid:9092"]\ntopics = ["web", "app"]'


def findings(*options, code=0):
    (report,) = headrace_json("doctor", *options, code=code)["routes"]
    return [f"{one['check']}: {one['result']}: {one['message']}" for one in report["findings"]]


def troubles(*options, code=0):
    """Without the remark that the route is not deployed."""
    found = findings(*options, code=code)
    return [one for one in found if ": ok: " not in one and ": note: " not in one and "not deployed" not in one]


def create_function(aws, route="orders", **settings):
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("index.py", "")
    arn = aws.client("lambda").create_function(
        FunctionName=aws.function_name(route),
        Runtime="python3.11",
        Role="arn:aws:iam::000000000000:role/any",
        Handler="index.handle",
        Code={"ZipFile": code.getvalue()},
        **{"Timeout": 30, "MemorySize": defaults.MEMORY_MB} | settings,
    )["FunctionArn"]
    aws.client("lambda").get_waiter("function_active").wait(FunctionName=arn, WaiterConfig={"Delay": 0.1})
    aws.client("events").put_rule(Name=aws.function_name(route), ScheduleExpression="rate(1 day)")
    aws.client("events").put_targets(Rule=aws.function_name(route), Targets=[{"Id": "function", "Arn": arn}])


def create_queue(aws, suffix="", **attributes):
    url = aws.emulator.create_queue(aws.name + suffix)
    aws.client("sqs").set_queue_attributes(QueueUrl=url, Attributes={k: str(v) for k, v in attributes.items()})
    return url, f"arn:aws:sqs:us-east-1:000000000000:{aws.name}{suffix}"


def warnings(source, monkeypatch, **answers):
    write_route(source, ASSET)
    client = SimpleNamespace(**{name: lambda answer=answer, **_: answer for name, answer in answers.items()})
    monkeypatch.setattr(Visit, "mappings", lambda *_, **__: [])
    visit = Visit(lambda *_: client, None)
    visit.route = load_route("routes/orders.toml")
    source_for(visit.route.source).diagnose(visit)
    return [finding.message for finding in visit.findings if finding.result == "warning"]
