"""Airflow's own watchers, and the settings at which they are measured."""

from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.rig.routes import Source

PROVIDERS = (
    "apache-airflow-providers-amazon[aiobotocore]==9.39.0",
    "apache-airflow-providers-apache-kafka==2.1.0",
    "apache-airflow-providers-postgres==7.1.1",
)


@dataclass(frozen=True)
class Watcher:
    name: str
    source: Source
    trigger: str
    """Under `airflow.providers`. `MessageQueueTrigger` hands its work to these same classes."""
    arguments: dict[str, Any] = field(default_factory=dict)
    consumer: dict[str, Any] = field(default_factory=dict)
    """Settings of the Kafka client."""

    def tuned(self, name: str, **arguments: Any) -> "Watcher":
        return replace(self, name=name, arguments=self.arguments | arguments)


# The mock cluster makes a classic group wait seconds at each join, and holds an empty fetch for all of its time even
# when a message comes. A real broker need do neither, so these settings take both delays away.
_NO_MOCK_DELAYS = {"group.protocol": "consumer", "fetch.wait.max.ms": 50}

KINESIS = Watcher(
    "watcher, defaults",
    "Kinesis",
    "amazon.aws.triggers.kinesis.KinesisTrigger",
    {"shard_iterator_type": "TRIM_HORIZON"},
)
KINESIS_TUNED = KINESIS.tuned("watcher, tuned", batch_size=1000, waiter_delay=1)
KINESIS_UTMOST = KINESIS.tuned("watcher, utmost", batch_size=10_000, waiter_delay=0.2)

SQS = Watcher("watcher, defaults", "SQS", "amazon.aws.triggers.sqs.SqsSensorTrigger")
SQS_TUNED = SQS.tuned("watcher, tuned", max_messages=10, num_batches=20)
SQS_UTMOST = SQS.tuned("watcher, utmost", max_messages=10, num_batches=200)
SQS_LONG_POLLING = SQS.tuned("watcher, long polling", max_messages=10, wait_time_seconds=20, waiter_delay=0)

# A poll blocks a thread that all triggers share, so a short one keeps it from delaying the other watchers.
KAFKA = Watcher(
    "classic watcher",
    "Kafka",
    "apache.kafka.triggers.await_message.AwaitMessageTrigger",
    {"poll_timeout": 0.1},
    _NO_MOCK_DELAYS,
)
KAFKA_SHARED = replace(
    KAFKA, name="shared-stream watcher", trigger="apache.kafka.triggers.shared_stream.KafkaSharedStreamTrigger"
)
