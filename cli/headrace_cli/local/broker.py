"""A Kafka broker: librdkafka's mock cluster, which speaks the real protocol."""

import logging

from confluent_kafka import Producer

from headrace_cli.local.startable import Startable

CLIENT_LOG = logging.getLogger(__name__)
"""Keeps librdkafka's chatter off the terminal."""
CLIENT_LOG.addHandler(logging.NullHandler())


class Broker(Startable):
    """It lives in this process, gives a topic four partitions, and keeps about 5 MB of each."""

    def __init__(self) -> None:
        self._owner: Producer | None = None
        self.address = ""

    def start(self) -> None:
        self._owner = Producer({"test.mock.num.brokers": 1, "logger": CLIENT_LOG})
        (broker,) = self._owner.list_topics(timeout=30).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def stop(self) -> None:
        self._owner = None  # the cluster ends with the client that owns it

    def create_topic(self, name: str) -> list[int]:
        """Returns the topic's partitions."""
        assert self._owner is not None, "the broker is not running"
        return sorted(self._owner.list_topics(name, timeout=30).topics[name].partitions)
