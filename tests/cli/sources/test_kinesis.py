"""What `doctor` says of a stream and its mapping, and how the local mapping reads it."""

import pytest

from headrace_cli.local.producers import Outgoing
from tests.cli.diagnosis import troubles, warnings
from tests.cli.polling import ABC, drain, failing, letters
from tests.cli.support import ASSET, KINESIS


def test_each_change_to_a_mapping_by_hand_is_named(stream, mappings):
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


@pytest.mark.parametrize(("kibibytes", "expected"), [(1024, []), (10240, [True])])
def test_a_stream_that_takes_records_too_large_for_lambda_gets_a_warning(monkeypatch, kibibytes, expected):
    stream = {"OpenShardCount": 1, "StreamStatus": "ACTIVE", "RetentionPeriodHours": 24}
    summary = {"StreamDescriptionSummary": stream | {"MaxRecordSizeInKiB": kibibytes}}
    assert ["passes over" in one for one in warnings(KINESIS, monkeypatch, describe_stream_summary=summary)] == expected


def test_kinesis_retries_from_the_lowest_failure(shards_with):
    events = drain(shards_with(ABC), 3, lambda event: failing(event["Records"][1]["kinesis"]["sequenceNumber"]))
    assert [letters(event) for event in events] == ["abc", "bc"]


def test_a_batch_holds_one_shard(shards_with):
    events = drain(shards_with([Outgoing(b"x", str(key)) for key in range(40)], shards=2), 40)
    shards = [{record["eventID"].partition(":")[0] for record in event["Records"]} for event in events]
    assert sorted(map(tuple, shards)) == [("shardId-000000000000",), ("shardId-000000000001",)]
