"""What a route gets where it is silent, for the stacks and the local stand-in alike."""

from headrace.route.model import AirflowAssetSink, AirflowDagRunSink, KafkaSource, Route, SqsSource

MEMORY_MB = 1024
BATCH_SIZE = 1000
FIFO_BATCH_SIZE = 10
"""The most that Lambda takes from a FIFO queue, or from a standard queue without a batch window."""
SQS_MAX_CONCURRENCY = 5


def batch_size(route: Route) -> int:
    source = route.source
    if source.batch_size is not None:
        return source.batch_size
    # Messages that one invocation does not reach use up a receive, and MWAA starts only ten runs a second.
    run_each = any(isinstance(sink, AirflowDagRunSink) and sink.per == "record" for sink in route.sinks)
    if isinstance(source, SqsSource) and (source.fifo or source.batch_window_seconds == 0 or run_each):
        return FIFO_BATCH_SIZE
    return BATCH_SIZE


def batch_window_seconds(route: Route) -> int | None:
    """None leaves Lambda's own: no wait on Kinesis and SQS, half a second on Kafka."""
    source = route.source
    if source.batch_window_seconds is not None:
        return source.batch_window_seconds
    if isinstance(source, SqsSource) and batch_size(route) > FIFO_BATCH_SIZE:
        return 1
    # Where each message is an event of its own, waiting would save Airflow no call.
    event_each = any(isinstance(sink, AirflowAssetSink) and not sink.batch for sink in route.sinks)
    return 0 if isinstance(source, KafkaSource) and event_each else None


def memory_mb(route: Route) -> int:
    return route.function.memory_mb or MEMORY_MB


def max_concurrency(source: SqsSource) -> int:
    return source.max_concurrency or SQS_MAX_CONCURRENCY
