"""The mapping that a route's stack would make."""

from collections.abc import Callable

from headrace.route import defaults, model
from headrace_cdk.mappings import mapping_settings
from headrace_cli.local.broker import Broker
from headrace_cli.local.emulator import Emulator
from headrace_cli.local.mappings import kafka
from headrace_cli.local.mappings.base import Batching, EventRecord, Invoke, Mapping, Reader
from headrace_cli.local.mappings.kinesis import shard_readers
from headrace_cli.local.mappings.sqs import queue_readers


def mapping_for(
    route: model.Route,
    invoke: Invoke,
    emulator: Emulator,
    broker: Broker,
    too_large: Callable[[str, EventRecord], None] = lambda mapping_id, record: None,
) -> Mapping:
    by_topic = {next(iter(settings.get("Topics", ())), None): settings for settings in mapping_settings(route)}
    readers = _readers(route, emulator, broker)
    for reader in readers:
        reader.settings = by_topic[reader.topic]
    settings = readers[0].settings
    window = settings.get("MaximumBatchingWindowInSeconds", kafka.WINDOW_SECONDS if "Topics" in settings else 0)
    return Mapping(readers, invoke, Batching(settings["BatchSize"], window), too_large)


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
        )
        for topic in source.topics
    ]
