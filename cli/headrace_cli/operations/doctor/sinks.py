"""Queues and buckets that a route writes to."""

from headrace.route.model import AwsS3Sink, AwsSqsSink
from headrace_cli.operations.doctor.findings import Visit
from headrace_cli.operations.doctor.sources import check_key, queue_attributes


def check_queue(visit: Visit, sink: AwsSqsSink) -> None:
    with visit.checking(f"sink {sink.name}", f"the queue {sink.queue} does not exist", created=sink.create):
        queue = queue_attributes(visit, sink.queue_url, sink.queue, sink.region)
        visit.ok(f"the queue {sink.queue} takes messages of up to {int(queue['MaximumMessageSize']) // 1024} KiB")
        check_key(visit, queue.get("KmsMasterKeyId"))
        if not sink.fifo:
            visit.note("a standard queue keeps no order, and can repeat a message; headrace.id marks a repeat")


def check_bucket(visit: Visit, sink: AwsS3Sink) -> None:
    with visit.checking(f"sink {sink.name}", f"the bucket {sink.bucket} does not exist", created=sink.create):
        visit.account("s3", sink.region).head_bucket(Bucket=sink.bucket)
        visit.ok(f"the bucket {sink.bucket} exists")
