import pytest

from headrace.route import load_route
from headrace_cdk.mappings import mapping_settings
from tests.infra.support import ACCOUNT, BUCKET, MAPPING, REGION, ROUTES

pytestmark = pytest.mark.slow


def test_the_kinesis_mapping_loses_nothing(catalogue):
    assert catalogue.route("kinesis-existing").one(MAPPING) == {
        "EventSourceArn": f"arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/blocks",
        "FunctionName": "headrace-kinesis-existing",
        "BatchSize": mapping_settings(load_route(ROUTES / "kinesis-existing.toml"))[0]["BatchSize"],
        "StartingPosition": "AT_TIMESTAMP",
        "StartingPositionTimestamp": 1_767_225_600,
        "ParallelizationFactor": 1,
        "MaximumRetryAttempts": -1,
        "MaximumRecordAgeInSeconds": -1,
        "BisectBatchOnFunctionError": True,
        "FunctionResponseTypes": ["ReportBatchItemFailures"],
        "DestinationConfig": {"OnFailure": {"Destination": f"arn:aws:s3:::{BUCKET}"}},
    }
