"""What `doctor` says of a source that Lambda's limits, or the alarms, do not cover."""

from types import SimpleNamespace

import pytest

from headrace.route import load_route
from headrace_cli.operations.doctor import sources
from headrace_cli.operations.doctor.findings import Visit
from tests.cli.support import ASSET, KINESIS, SQS, write_route


def warnings(source, monkeypatch, **answers):
    write_route(source, ASSET)
    client = SimpleNamespace(**{name: lambda answer=answer, **_: answer for name, answer in answers.items()})
    monkeypatch.setattr(sources, "mappings_of", lambda *_, **__: [])
    visit = Visit(lambda *_: client, None)
    visit.route = load_route("routes/orders.toml")
    sources.check(visit)
    return [finding.message for finding in visit.findings if finding.result == "warning"]


@pytest.mark.parametrize(("kibibytes", "expected"), [(1024, []), (10240, [True])])
def test_a_stream_that_takes_records_too_large_for_lambda(monkeypatch, kibibytes, expected):
    stream = {"OpenShardCount": 1, "StreamStatus": "ACTIVE", "RetentionPeriodHours": 24}
    summary = {"StreamDescriptionSummary": stream | {"MaxRecordSizeInKiB": kibibytes}}
    assert ["passes over" in one for one in warnings(KINESIS, monkeypatch, describe_stream_summary=summary)] == expected


@pytest.mark.parametrize(("visibility", "expected"), [(600, []), (3600, [True])])
def test_a_queue_that_hides_messages_for_longer_than_the_alarm_allows(monkeypatch, visibility, expected):
    queue = {"ApproximateNumberOfMessages": 0, "MessageRetentionPeriod": 86400, "QueueArn": "arn"}
    attributes = {"Attributes": queue | {"VisibilityTimeout": visibility}}
    found = warnings(SQS, monkeypatch, get_queue_url={"QueueUrl": "url"}, get_queue_attributes=attributes)
    assert ["lower it to 600" in one for one in found] == expected
