from headrace.testing import Message, sqs_event
from tests.conformance.harness import SourceHarness
from tests.function.routes import SQS, SQS_FIFO


def harness(table, queue):
    def entry(value, number, group):
        return sqs_event([Message(value, f"group-{group}")], queue=queue, start=1000 * group + number)["Records"][0]

    return SourceHarness(
        table=table,
        entry=entry,
        event=lambda entries: {"Records": entries},
        comes_again=lambda entries, failed: [entry for entry in entries if entry["messageId"] in failed],
        damage=lambda entry: entry.update(body="\ud800"),
    )


HARNESSES = {"fifo": harness(SQS_FIFO, "queue.fifo"), "standard": harness(SQS, "queue")}
