"""A queue that a route sends to."""

from typing import TYPE_CHECKING, Any

from headrace.sinks.aws_sqs.config import AwsSqsSink
from headrace_cli.local.aws import REGION
from headrace_cli.queues import keys_for_queue, queue_attributes
from headrace_cli.sinks.base import CliSink

if TYPE_CHECKING:
    from headrace_cli.local.resources import Servers
    from headrace_cli.operations.doctor.findings import Visit


class AwsSqs(CliSink[AwsSqsSink]):
    def diagnose(self, visit: "Visit") -> None:
        sink = self.config
        with visit.checking(f"sink {sink.name}", f"the queue {sink.queue} does not exist", created=sink.create):
            queue = queue_attributes(visit.account("sqs", sink.queue_region), sink.queue, sink.queue_url)
            visit.ok(f"the queue {sink.queue} takes messages of up to {int(queue['MaximumMessageSize']) // 1024} KiB")
            visit.check_key(queue.get("KmsMasterKeyId"))
            if not sink.fifo:
                visit.note("a standard queue keeps no order, and can repeat a message; headrace.id marks a repeat")

    def create_locally(self, servers: "Servers") -> dict[str, Any]:
        return keys_for_queue(self.config, servers.emulator.create_queue(self.config.queue), REGION)
