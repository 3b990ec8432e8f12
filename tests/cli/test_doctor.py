"""`doctor`, against resources made on ministack as the stack makes them, and then changed by hand."""

import io
import json
import zipfile

import pytest

from headrace.route import defaults, load_route
from headrace_cdk.mappings import mapping_settings
from headrace_cli.operations.doctor import function as function_checks
from tests.cli.support import ASSET, KAFKA, headrace, headrace_json, write_route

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


@pytest.fixture
def stream(aws):
    aws.airflow.add_asset("orders", dags=["load", "audit"])
    aws.emulator.create_stream(aws.name)
    return f'[source]\ntype = "Kinesis"\nstream_name = "{aws.name}"'


@pytest.fixture
def queue(aws):
    aws.airflow.add_asset("orders")
    return f'[source]\ntype = "Sqs"\nqueue_name = "{aws.name}"'


@pytest.fixture
def mappings(aws, monkeypatch):
    """Deploys a route, and gives its mappings as Lambda lists them. ministack forgets many of their settings."""

    def deploy(*pieces, **settings):
        aws.deploy(*pieces)
        create_function(aws, **settings)
        own = {"EventSourceArn": f"arn:aws:kinesis:us-east-1:000000000000:stream/{aws.name}"}
        own["DestinationConfig"] = {"OnFailure": {"Destination": f"arn:aws:s3:::{aws.bucket}"}}
        live = [
            wanted | {"UUID": "id", "State": "Enabled"} | ({} if "Topics" in wanted else own)
            for wanted in mapping_settings(load_route("routes/orders.toml"))
        ]
        monkeypatch.setattr(function_checks, "mappings_of", lambda *_, **__: list(live))
        return live

    return deploy


def test_a_healthy_route(aws, queue):
    _, arn = create_queue(aws, VisibilityTimeout=180)
    aws.deploy(queue, ASSET)
    create_function(aws)
    (settings,) = mapping_settings(load_route("routes/orders.toml"))
    aws.client("lambda").create_event_source_mapping(FunctionName=aws.function_name(), EventSourceArn=arn, **settings)

    found = findings()

    assert [one for one in found if ": ok: " not in one] == []
    checks = ["function", "sweep", "mapping", "source", "outage", "sink main", "limits main"]
    assert list(dict.fromkeys(one.partition(":")[0] for one in found)) == checks
    assert headrace("doctor", "orders").stdout.endswith("0 problems, 0 warnings.\n")

    create_function(aws, "other")
    aws.client("lambda").create_event_source_mapping(FunctionName=aws.function_name("other"), EventSourceArn=arn)
    aws.client("lambda").put_function_concurrency(FunctionName=aws.function_name(), ReservedConcurrentExecutions=2)
    aws.client("events").disable_rule(Name=aws.function_name())
    concurrency, sweep, reader = troubles(code=1)
    assert "use max_concurrency" in concurrency
    assert sweep.startswith("sweep: problem")
    assert f"{aws.function_name('other')} reads this queue too" in reader


def test_a_mapping_changed_by_hand(stream, mappings):
    (mapping,) = mappings(stream, ASSET)
    original = dict(mapping)
    assert troubles() == []
    for change, finding in [
        ({"ParallelizationFactor": 4}, "problem: ParallelizationFactor of the mapping is 4 and the route's is 1"),
        ({"MaximumRetryAttempts": 3}, "problem: MaximumRetryAttempts"),
        ({"FunctionResponseTypes": []}, "problem: FunctionResponseTypes"),
        ({"BatchSize": 7}, "warning: BatchSize"),
        ({"State": "Disabled"}, "problem: the mapping is disabled"),
        ({"FilterCriteria": {"Filters": [{"Pattern": "{}"}]}}, "problem: the mapping has FilterCriteria"),
        ({"EventSourceArn": mapping["EventSourceArn"] + "/consumer/c:1"}, "problem: the mapping uses enhanced fan-out"),
        ({"DestinationConfig": {"OnFailure": {}}}, "problem: the mapping has no failure destination"),
        ({"LastProcessingResult": "PROBLEM: Function call failed"}, "problem: the mapping last ended with PROBLEM"),
    ]:
        mapping.update(change)
        (trouble,) = troubles(code=int(finding.startswith("problem")))
        assert trouble.startswith(f"mapping: {finding}")
        mapping.clear()
        mapping.update(original)


def test_kafka_has_a_mapping_for_each_topic(aws, mappings):
    aws.airflow.add_asset("orders")
    web, app = mappings(BROKERS, ASSET, "batch = true")
    web["DestinationConfig"] = {"OnFailure": {"Destination": "arn:aws:s3:::bucket"}}
    app["Topics"] = ["old"]

    capped, missing, extra = troubles(code=1)

    assert "the mapping of web has a failure destination" in capped
    assert "the mapping of app is missing" in missing
    assert "also reads old" in extra


def test_a_kafka_secret_in_another_region_is_a_problem(aws):
    aws.airflow.add_asset("orders")
    secret = 'secret = "arn:aws:secretsmanager:eu-west-1:000000000000:secret:kafka-AbCdEf"'
    write_route(BROKERS, secret, ASSET, "batch = true")
    (trouble,) = troubles(code=1)
    assert trouble.startswith("source: problem: its secret is in eu-west-1")


def test_the_functions_own_settings_and_overrides_count(aws, stream, mappings):
    overrides = json.dumps({"sinks": {"main": {"asset": "given"}}})
    mappings(stream, ASSET, Timeout=3, Environment={"Variables": {"HEADRACE_OVERRIDES": overrides}})
    write_route(stream, ASSET.replace('asset = "orders"', ""))
    timeout, asset = troubles(code=1)
    assert "Timeout is 3 and the route's is 30" in timeout
    assert "no active asset named 'given'" in asset
    write_route(stream, ASSET, "wehre = 1")
    assert "sink.wehre: is not a known key" in headrace("doctor", code=2).stderr


@pytest.mark.parametrize(
    ("receives", "retention", "outage"),
    [
        (5, 86400, "warning: survives an outage of 36 minutes; then messages have had their 5 receives"),
        (1, 86400, "warning: survives an outage of 0 seconds"),
        (30, 86400, "ok: survives an outage of 6 hours; then messages have had their 30 receives"),
        (30, 7200, "warning: survives an outage of 2 hours; then messages pass the queue's retention and are lost"),
    ],
)
def test_the_outage_that_a_queue_survives(aws, queue, receives, retention, outage):
    url, arn = create_queue(aws, "-dlq", VisibilityTimeout=30)
    aws.client("sqs").send_message(QueueUrl=url, MessageBody="old")
    redrive = json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": receives})
    create_queue(aws, VisibilityTimeout=180, MessageRetentionPeriod=retention, RedrivePolicy=redrive)
    write_route(queue, ASSET)

    found = "\n".join(findings())

    assert f"outage: {outage}" in found  # 36 minutes are 180 + 360 + 720 + 900 seconds
    assert "-dlq holds 1 message" in found


def test_a_queue_that_lambda_cannot_use(aws, queue):
    create_queue(aws, VisibilityTimeout=10, KmsMasterKeyId="alias/mine")
    write_route(queue, ASSET)
    key, visibility = troubles(code=1)
    assert "add it to kms_keys" in key
    assert "visibility timeout of 10 seconds" in visibility


def test_before_the_first_deployment_only_what_the_stack_creates_may_be_missing(aws):
    source = '[source]\ntype = "Kinesis"\nstream_name = "absent"'
    sinks = [
        '[[sink]]\ntype = "AwsSqs"\nqueue_name = "absent"',
        '[[sink]]\nname = "b"\ntype = "AwsS3"\nbucket = "absent"',
    ]
    write_route(source, *sinks)
    assert troubles(code=1) == [
        "source: problem: the stream absent does not exist",
        "sink main: problem: the queue absent does not exist",
        "sink b: problem: the bucket absent does not exist",
    ]
    write_route(*(f"{table}\ncreate = true" for table in (source, *sinks)))
    assert troubles() == []
    assert findings()[0].startswith("function: warning: is not deployed")


def test_queues_and_buckets_that_exist(aws, stream):
    create_queue(aws, MaximumMessageSize=262144)
    sink = f'[[sink]]\ntype = "AwsSqs"\nqueue_name = "{aws.name}"'
    write_route(stream, sink, f'[[sink]]\nname = "b"\ntype = "AwsS3"\nbucket = "{aws.bucket}"')
    found = "\n".join(findings())
    for expected in ("outage of 24 hours", "up to 256 KiB", "keeps no order", "sink b: ok"):
        assert expected in found


def test_paused_dags_and_a_watcher_that_is_still_attached(aws, stream):
    write_route(stream, ASSET)
    aws.airflow.dags["audit"]["is_paused"] = True
    assert troubles() == ["sink main: warning: paused or broken, so starting no run for orders: audit"]
    aws.airflow.dags["load"]["is_paused"] = True
    aws.airflow.watchers = ["[red]old\x1b"]
    output = headrace("doctor", code=1).stdout
    assert "every DAG of orders is paused or broken (load, audit), so records stay in the source" in output
    assert r"still has a watcher ([red]old\x1b)" in output
    aws.airflow.watchers = None
    assert "does not list an asset's watchers" in findings(code=1)[-1]


def test_dags_that_would_not_get_the_events(aws, stream):
    write_route(stream, ASSET)
    aws.airflow.dags["audit"]["timetable_partitioned"] = True
    assert troubles() == [
        "sink main: warning: partitioned, so getting none of this route's events, which have no key: audit"
    ]
    aws.airflow.dags["load"]["timetable_partitioned"] = True
    aws.airflow.add_consumer_by_ref("orders", "by_name")
    partitioned, by_ref = troubles(code=1)
    assert "stay in the source: only partitioned DAGs are scheduled on it (load, audit)" in partitioned
    assert "problem: by_name is scheduled on Asset.ref, so this Airflow gives its runs no events" in by_ref


def test_what_changes_with_airflow_3_4(aws, stream):
    write_route(stream, ASSET)
    aws.airflow.minor = 4
    aws.airflow.dags["load"]["max_active_runs"] = 16
    aws.airflow.dags["audit"]["scheduling_state"] = "draining"
    draining, order = troubles(code=1)
    assert "stay in the source: audit is paused, draining or broken, and would never get these records" in draining
    assert "in load; set max_active_runs=1" in order


def test_a_dag_that_is_run_directly(aws, stream):
    sink = '[sink]\ntype = "AirflowDagRun"\nmwaa_environment = "analytics"\ndag_id = '
    write_route(stream, sink + '"absent"')
    assert "no active DAG absent" in troubles(code=1)[0]
    aws.airflow.dags["load"]["is_paused"] = True
    write_route(stream, sink + '"load"', 'per = "record"')
    limit, paused = troubles()
    assert "each record is a call" in limit
    assert "stay queued" in paused


def test_mwaas_limits_and_environment(aws):
    aws.airflow.add_asset("orders")
    aws.emulator.create_stream(aws.name, shards=12)
    write_route(f'[source]\ntype = "Kinesis"\nstream_name = "{aws.name}"', ASSET)
    aws.environments["analytics"] |= {"AirflowVersion": "2.8.1", "WebserverAccessMode": "PRIVATE_ONLY"}
    version, calls = troubles(code=1)  # invoke reaches a private web server from anywhere
    assert "needs 2.9" in version
    assert "12 invocations at once" in calls
    write_route(f'[source]\ntype = "Kinesis"\nstream_name = "{aws.name}"', ASSET, 'auth = "web_login"')
    assert any("problem: its web server is private" in trouble for trouble in troubles(code=1))
    aws.environments.clear()
    (absent,) = troubles(code=1)
    assert "environment analytics does not exist" in absent


def test_a_check_that_cannot_run_fails_the_command_and_hides_no_other(aws):
    write_route(KAFKA, '[sink]\ntype = "AirflowAsset"\nurl = "http://127.0.0.1:1"\nsecret = "absent"\nasset = "a"')
    cluster, airflow = troubles(code=1)
    assert cluster == "source: problem: the cluster shop is failed"
    assert airflow.startswith("sink main: unchecked: ")
