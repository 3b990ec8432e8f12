import pytest

from headrace.route import load_route
from headrace.sources.sqs.backoff import delay_seconds
from headrace_cdk import outage
from tests.infra.support import SQS, write_route


@pytest.mark.parametrize("timeout", [3, 30, 150, 900])
def test_a_created_queue_outlasts_six_hours_with_or_without_back_off(tmp_path, timeout):
    route = load_route(write_route(tmp_path, source=SQS, function={"timeout_seconds": timeout}))
    visibility = outage.visibility_seconds(route)
    receives = outage.SOURCE_RECEIVES
    assert 6 * timeout <= visibility <= 12 * 3600
    assert (receives - 1) * visibility > 6 * 3600
    assert sum(delay_seconds(count, visibility) for count in range(1, receives)) > 6 * 3600


@pytest.mark.slow
def test_created_resources_outlast_an_outage(catalogue):
    orders, uploads = catalogue.route("kinesis-created"), catalogue.route("sqs-created")
    assert orders.one("AWS::Kinesis::Stream")["RetentionPeriodHours"] == 7 * 24
    queues = {queue["QueueName"]: queue for stack in (orders, uploads) for queue in stack.all("AWS::SQS::Queue")}
    assert {queue["MessageRetentionPeriod"] for queue in queues.values()} == {14 * 86400}
    assert queues["paid.fifo"]["ContentBasedDeduplication"]
    assert queues["paid-dlq.fifo"]["FifoQueue"]
    assert "FifoQueue" not in queues["uploads"]
    for name, dead_letters in (("uploads", "uploads-dlq"), ("paid.fifo", "paid-dlq.fifo")):
        redrive = queues[name]["RedrivePolicy"]
        assert redrive["deadLetterTargetArn"].endswith(f":{dead_letters}")
        assert queues[name]["VisibilityTimeout"] * (redrive["maxReceiveCount"] - 1) > 6 * 3600
