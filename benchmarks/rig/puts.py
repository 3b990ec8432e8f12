"""Single records into a source, over a connection that stays open."""

from collections.abc import Callable

from confluent_kafka import Producer

from benchmarks.records import order
from headrace_cli.local.aws import Clients
from headrace_cli.local.broker import CLIENT_LOG
from headrace_cli.local.inlet import Inlet

_KEY = "one-lane"


def putter(inlet: Inlet) -> Callable[[int], object]:
    """Puts the record of a number. All go into one shard or partition, so the last to be put is the last to be read."""
    (name,) = inlet.names
    if inlet.kind == "stream":
        kinesis = Clients(inlet.address)("kinesis")
        return lambda number: kinesis.put_record(StreamName=name, Data=order(number), PartitionKey=_KEY)
    if inlet.kind == "queue":
        sqs = Clients(inlet.address)("sqs")
        return lambda number: sqs.send_message(QueueUrl=name, MessageBody=order(number).decode())
    producer = Producer({"bootstrap.servers": inlet.address, "linger.ms": 0, "logger": CLIENT_LOG})
    producer.list_topics(name, timeout=30)

    def produce(number: int) -> None:
        producer.produce(name, order(number), _KEY)
        producer.flush(30)

    return produce
