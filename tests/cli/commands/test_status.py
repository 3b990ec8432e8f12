"""`status`, and how the commands find a deployment."""

import time
from pathlib import Path

import pytest

from headrace.model.identity import Lane, Scope
from headrace.state.checkpoint import Checkpoint
from headrace.testing import kafka_event, sqs_event
from tests.cli.deployment import Deployment
from tests.cli.support import KAFKA, SQS, headrace, headrace_json, write

IDS = '[[filters]]\ntype = "Map"\nexpression = "data.id"'


@pytest.fixture
def sink(aws):
    return f'[sink]\ntype = "AwsS3"\nbucket = "{aws.bucket}"'


def store(aws, lane, generation=1, replay="", **fields):
    key = Scope("orders", "main", generation).key(Lane("arn:stream", lane, replay=replay))
    aws.client("dynamodb").put_item(TableName=aws.table, Item=Checkpoint(**fields).to_item(key))


def test_it_shows_what_the_function_stored_for_each_route(aws, sink):
    aws.deploy(KAFKA, IDS, sink)
    aws.deploy(SQS, sink, name="orders_eu")
    for partition in (10, 2):
        aws.invoke(kafka_event([{"id": 1}, {"no": "id"}], partition=partition, start=40))
    aws.invoke(sqs_event([1, 2, 3], queue="inbox"), route="orders_eu")

    orders, queue = headrace_json("status", code=1)["routes"]

    assert [(lane["lane"], lane["position"]) for lane in orders["lanes"]] == [("topic-2", "41"), ("topic-10", "41")]
    assert all(0 <= lane["age_seconds"] < 300 for lane in orders["lanes"])
    assert (orders["ok"], orders["dead_letters"]) == (False, {"main": 2})
    assert [(lane["lane"], lane["messages"]) for lane in queue["lanes"]] == [(None, 3)]
    renamed = write("routes/renamed.toml", 'name = "orders"', "[source]")
    assert "2 dead letters for main" in headrace("status", renamed, code=1).stdout
    assert "main  inbox  3 messages" in headrace("status", "orders_eu").stdout
    assert "Raise --max-items" in headrace("status", "orders_eu", "--max-items", 2).stdout


def test_claimed_open_and_stopped_lanes_are_shown(aws, sink):
    aws.deploy(KAFKA, sink)
    now = time.time()
    store(aws, "a", holder="x", opened_by="x", held_until=now + 600)
    store(aws, "b", holder="killed", opened_by="killed", held_until=now - 1)
    store(aws, "c", stopped=True, advanced_at=now - 3 * 3600 - 60)
    store(aws, "c", replay="letter")

    output = headrace("status", code=1).stdout

    rows = [line.split()[1:] for line in output.splitlines()[2:6]]
    assert rows[:3] == [["a", "none", "held"], ["b", "none", "open"], ["c", "none", "3", "hours", "stopped"]]
    assert "Set generation = 2" in output.splitlines()[5]
    store(aws, "c", generation=2)
    assert [lane["generation"] for lane in headrace_json("status")["routes"][0]["lanes"]] == [2]


def test_the_table_and_the_bucket_can_be_named_in_place_of_a_stack(aws):
    store(aws, "a")
    assert "--table and --bucket" in headrace("status", "orders", code=2).stderr
    assert "No route is deployed in us-east-1" in headrace("status", code=2).stderr
    (report,) = headrace_json("status", "orders", "--table", aws.table, "--bucket", aws.bucket)["routes"]
    assert len(report["lanes"]) == 1
    assert "ResourceNotFound" in headrace("status", "orders", "--table", "absent", "--bucket", "b", code=1).stderr
    assert "NoSuchBucket" in headrace("dead-letters", "list", "orders", "--bucket", "absent", code=1).stderr


def test_the_deployment_is_that_of_cdk_json_or_must_be_named(aws, sink, monkeypatch):
    aws.deploy(KAFKA, sink)
    with Deployment(aws.emulator, monkeypatch) as other:
        other.deploy(SQS, sink, name="clicks")
    assert "which has clicks" in headrace("status", "orders", code=2).stderr
    Path("cdk.json").unlink()
    assert "--deployment" in headrace("status", code=2).stderr
    assert headrace("status", "--deployment", aws.name).stdout == "orders\nNo checkpoint yet.\nNo dead letters.\n\n"


@pytest.mark.parametrize(
    ("unset", "options", "message"),
    [
        (["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], [], "no AWS credentials"),
        (["AWS_REGION", "AWS_DEFAULT_REGION"], [], "no AWS Region"),
        ([], ["--profile", "absent"], "absent"),
        ([], ["--region", "not a region"], "not a region"),
    ],
)
def test_missing_aws_settings_get_a_message(aws, monkeypatch, unset, options, message):
    for name in unset:
        monkeypatch.delenv(name)
    assert message in headrace("status", *options, code=1).stderr
