import pytest

from tests.infra.support import MAPPING

pytestmark = pytest.mark.slow


def test_two_calls_at_a_time_is_the_mappings_limit_and_not_reserved_concurrency(catalogue):
    """DataBiosphere/azul 3708"""
    stack = catalogue.route("sqs-created")
    mapping = stack.one(MAPPING)
    assert mapping["ScalingConfig"] == {"MaximumConcurrency": 2}
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert "ReservedConcurrentExecutions" not in stack.one("AWS::Lambda::Function")


def test_a_fifo_mapping_keeps_to_lambdas_limits(catalogue):
    mapping = catalogue.route("sqs-chained").one(MAPPING)
    assert (mapping["BatchSize"], mapping.get("MaximumBatchingWindowInSeconds")) == (10, None)
