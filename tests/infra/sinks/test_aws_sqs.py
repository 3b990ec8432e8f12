import pytest

from headrace_cdk.arns import Place
from headrace_cdk.checks import check_files
from tests.infra.support import ACCOUNT, QUEUE, REGION, synthesise, write_route


def test_a_sink_queue_of_another_account_is_noted_for_its_policy(tmp_path):
    url = f"https://sqs.{REGION}.amazonaws.com/444455556666/out"
    path = write_route(tmp_path, sink={"type": "AwsSqs", "queue_url": url})
    (note,) = check_files([path], Place(ACCOUNT, REGION)).notes
    assert (note.key, "sqs:SendMessage and sqs:GetQueueAttributes" in note.message) == ("sink.queue_url", True)
    assert check_files([path], Place("444455556666", REGION)).notes == []


@pytest.mark.slow
def test_sinks_share_the_queue_that_one_of_them_creates(tmp_path):
    sinks = [QUEUE | {"name": "before"}, QUEUE | {"create": True}, QUEUE | {"name": "again", "create": True}]
    write_route(tmp_path / "routes", sink=sinks)
    stack = synthesise(tmp_path / "routes", tmp_path / "out").route("route")
    assert sorted(queue["QueueName"] for queue in stack.all("AWS::SQS::Queue")) == ["out-dlq.fifo", "out.fifo"]
    (id,) = (id for id in stack.raw("AWS::SQS::Queue") if id.startswith("RouteQueue"))
    assert [url for name, url in stack.export_names.items() if ":SinkQueueUrl:" in name] == [{"Ref": id}] * 3
