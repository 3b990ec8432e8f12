"""The mapping that a route's stack would make."""

from headrace.route import defaults, model
from headrace_cli.local.broker import Broker
from headrace_cli.local.emulator import Emulator
from headrace_cli.local.mappings import kafka
from headrace_cli.local.mappings.base import Batching, Invoke, Mapping, Reader
from headrace_cli.local.mappings.kinesis import shard_readers
from headrace_cli.local.mappings.sqs import queue_readers


def mapping_for(route: model.Route, invoke: Invoke, emulator: Emulator, broker: Broker) -> Mapping:
    window: float | None = defaults.batch_window_seconds(route)
    if window is None:
        window = kafka.WINDOW_SECONDS if isinstance(route.source, model.KafkaSource) else 0
    return Mapping(_readers(route, emulator, broker), invoke, Batching(defaults.batch_size(route), window))


def _readers(route: model.Route, emulator: Emulator, broker: Broker) -> list[Reader]:
    source = route.source
    if isinstance(source, model.KinesisSource):
        return shard_readers(
            emulator.client("kinesis"),
            source.stream,
            arn=source.stream_arn,
            position=source.shard_iterator_type,
            timestamp=source.timestamp,
        )
    if isinstance(source, model.SqsSource):
        url = emulator.create_queue(source.queue)
        return queue_readers(emulator.client("sqs"), url, defaults.max_concurrency(source))
    return [
        kafka.TopicReader(
            broker,
            topic,
            source.consumer_group(route.name, topic),
            cluster_arn=source.cluster_arn,
            bootstrap_servers=source.bootstrap_servers,
            provisioned=source.provisioned_pollers is not None,
        )
        for topic in source.topics
    ]
