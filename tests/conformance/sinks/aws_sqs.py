import base64

from tests.conformance.harness import SinkHarness
from tests.conformance.running import as_value


def value_of(world, message):
    attributes, value = message["MessageAttributes"], as_value(message["MessageBody"].encode())
    if "ExtendedPayloadSize" in attributes:
        value = as_value(world.s3.objects[value[1]["s3BucketName"], value[1]["s3Key"]])
    return base64.b64decode(value) if "headrace.encoding" in attributes else value


def in_fifo_queue(world):
    return [value_of(world, message) for message in world.sqs.messages["out.fifo"]]


def in_standard_queue(world):
    """It promises only that a repeat has the same id, so its consumer drops repeats."""
    by_id = {one["MessageAttributes"]["headrace.id"]["StringValue"]: one for one in world.sqs.messages["out"]}
    return [value_of(world, message) for message in by_id.values()]


def reject(world, is_bad):
    world.sqs.fails = lambda entry: "InvalidMessageContents" if is_bad(str(entry)) else None


def harness(keys, arrived, ordered):
    table = f'[[sink]]\ntype = "AwsSqs"\n{keys}'
    return SinkHarness(table=table, write="sqs.send_message_batch", arrived=arrived, ordered=ordered, reject=reject)


HARNESSES = {
    "fifo": harness('queue_name = "out.fifo"', in_fifo_queue, ordered=True),
    "batched": harness('queue_name = "out.fifo"\nordering = "batched"', in_fifo_queue, ordered=False),
    "standard": harness('queue_name = "out"', in_standard_queue, ordered=False),
}
