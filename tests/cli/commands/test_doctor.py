"""`doctor`, against resources made on ministack as the stack makes them, and then changed by hand."""

import json

from headrace.route import load_route
from headrace_cdk.mappings import mapping_settings
from tests.cli.diagnosis import create_function, create_queue, findings, troubles
from tests.cli.support import ASSET, KAFKA, headrace, write_route


def test_a_healthy_route_has_no_finding_until_its_function_is_changed_by_hand(aws, queue):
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


def test_the_functions_own_settings_and_overrides_count(aws, stream, mappings):
    overrides = json.dumps({"sinks": {"main": {"asset": "given"}}})
    mappings(stream, ASSET, Timeout=3, Environment={"Variables": {"HEADRACE_OVERRIDES": overrides}})
    write_route(stream, ASSET.replace('asset = "orders"', ""))
    timeout, asset = troubles(code=1)
    assert "Timeout is 3 and the route's is 30" in timeout
    assert "no active asset named 'given'" in asset
    write_route(stream, ASSET, "wehre = 1")
    assert "sink.wehre: is not a known key" in headrace("doctor", code=2).stderr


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


def test_queues_and_buckets_that_exist_are_described(aws, stream):
    create_queue(aws, MaximumMessageSize=262144)
    sink = f'[[sink]]\ntype = "AwsSqs"\nqueue_name = "{aws.name}"'
    write_route(stream, sink, f'[[sink]]\nname = "b"\ntype = "AwsS3"\nbucket = "{aws.bucket}"')
    found = "\n".join(findings())
    for expected in ("outage of 24 hours", "up to 256 KiB", "keeps no order", "sink b: ok"):
        assert expected in found


def test_a_check_that_cannot_run_fails_the_command_and_hides_no_other(aws):
    write_route(KAFKA, '[sink]\ntype = "AirflowAsset"\nurl = "http://127.0.0.1:1"\nsecret = "absent"\nasset = "a"')
    cluster, airflow = troubles(code=1)
    assert cluster == "source: problem: the cluster shop is failed"
    assert airflow.startswith("sink main: unchecked: ")
