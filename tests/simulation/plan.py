"""The route and the surroundings of one history."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from headrace.route import Route

_FOLDER = str(Path(__file__).parent / "route_folder")
_QUEUES = "https://sqs.us-east-1.amazonaws.com/123456789012"
_SOURCES = {
    "Kinesis": {"type": "Kinesis", "stream_name": "stream"},
    "Kafka": {"type": "Kafka", "topics": ["topic"]},
    "Kafka with partial responses": {"type": "Kafka", "topics": ["topic"], "provisioned_pollers": 1},
    "SQS standard": {"type": "Sqs", "queue_name": "queue"},
    "SQS FIFO": {"type": "Sqs", "queue_name": "queue.fifo"},
}
_SINKS = {
    "asset": {"type": "AirflowAsset", "wake": True},
    "asset with batch": {"type": "AirflowAsset", "batch": True},
    "run per batch": {"type": "AirflowDagRun"},
    "run per record": {"type": "AirflowDagRun", "per": "record"},
    "FIFO strict": {"type": "AwsSqs"},
    "FIFO batched": {"type": "AwsSqs", "ordering": "batched"},
    "standard queue": {"type": "AwsSqs"},
    "bucket": {"type": "AwsS3"},
}
_WAYS_TO_AIRFLOW = {
    "MWAA invoke": {"mwaa_environment": "analytics"},
    "MWAA web login": {"mwaa_environment": "analytics", "auth": "web_login"},
    "URL": {"url": "https://airflow.invalid", "secret": "airflow"},
}
_AIRFLOWS = ((2, 11), (3, 0), (3, 3), (3, 4))
FEATURES = (
    *_SOURCES,
    *_SINKS,
    *_WAYS_TO_AIRFLOW,
    *(f"Airflow {major}.{minor}" for major, minor in _AIRFLOWS),
    *("several sinks", "where", "group_by", "KPL", "lines", "rollback buffer", "filters after the buffer"),
    *("several consumers", "catchup", "repost", "deliver when paused"),
)


@dataclass(frozen=True)
class Target:
    """A sink, as the checker knows it. Its asset, DAG, queue or bucket has its name."""

    name: str
    kind: str
    only: str | None
    """The colour that its `where` asks for."""
    grouped: bool
    consumers: tuple[str, ...] = ()
    """The DAGs that its asset schedules."""
    repost: bool = False
    delivers_when_paused: bool = False

    @property
    def is_asset(self):
        return self.kind.startswith("asset")

    @property
    def is_airflow(self):
        return self.kind.startswith(("asset", "run"))

    @property
    def is_fifo(self):
        return self.kind.startswith("FIFO")

    @property
    def queue(self):
        return f"{self.name}.fifo" if self.is_fifo else self.name

    def wants(self, item):
        return self.only in (None, item.colour)


class Plan:
    def __init__(self, random):
        self.source = random.choice(["Kinesis", *_SOURCES])
        self.splitting = random.choice([None, None, "lines", "KPL" if self.source == "Kinesis" else None])
        self.min_depth = random.randint(0, 3) if self.source != "SQS standard" and random.random() < 0.15 else None
        self.timeout = random.choice([10, 30, 30, 60])
        self.settle = random.choice([5, 30, 30, 120])
        self.batch_size = random.choice([2, 4, 10])
        self.filters_after_buffer = self.min_depth is not None and random.random() < 0.6
        self.airflow = random.choice([*_AIRFLOWS, _AIRFLOWS[-1]])
        self.way_to_airflow = random.choice(list(_WAYS_TO_AIRFLOW))
        self.max_event_bytes = random.choice([1000, 1500, 3000])
        self.targets = [self._target(random, f"sink-{number}") for number in range(random.choice([1, 1, 1, 2, 2, 3]))]

    def _target(self, random, name):
        kind = random.choice(["asset", "asset", *_SINKS])
        if kind == "asset with batch" and not self.source.startswith("Kafka"):
            kind = "asset"
        only = random.choice([None, None, None, "red", "blue"])
        if kind.startswith("asset"):
            count = random.choice([1, 1, 2, 3])
            consumers = tuple(f"{name}-consumer-{n}" + "-catchup" * (random.random() < 0.2) for n in range(count))
            return Target(name, kind, only, False, consumers, random.random() < 0.4, random.random() < 0.25)
        return Target(name, kind, only, grouped=_SINKS[kind]["type"] == "AwsSqs" and random.random() < 0.7)

    def features(self):
        found = [self.source, self.splitting, len(self.targets) > 1 and "several sinks"]
        found.append(self.min_depth is not None and "rollback buffer")
        found.append(self.filters_after_buffer and "filters after the buffer")
        for target in self.targets:
            found += [target.kind, target.only and "where", target.grouped and "group_by"]
            found += [self.way_to_airflow, "Airflow {}.{}".format(*self.airflow)] if target.is_airflow else []
            found += [
                len(target.consumers) > 1 and "several consumers",
                "catchup" in str(target.consumers) and "catchup",
            ]
            found += [target.repost and "repost", target.delivers_when_paused and "deliver when paused"]
        return list(dict.fromkeys(filter(None, found)))

    def document(self):
        filters = [{"type": "Python", "function": "screening.screen"}]
        if self.min_depth is not None:
            filters.append({"type": "RollbackBuffer", "min_depth": self.min_depth})
        if self.filters_after_buffer:
            filters += [{"type": "Python", "function": f"screening.{name}"} for name in ("stamp", "screen_again")]
        return {
            "name": "simulated",
            "source": _SOURCES[self.source] | {"decode": ["lines"] if self.splitting == "lines" else []},
            "filters": filters,
            "sinks": [self._sink(target) for target in self.targets],
            "function": {"timeout_seconds": self.timeout},
        }

    def route(self):
        return msgspec.convert(self.document() | {"folder": _FOLDER}, Route)

    def _sink(self, target):
        sink = _SINKS[target.kind] | {"name": target.name, "where": target.only and f"data.colour == '{target.only}'"}
        if target.is_asset:
            sink |= {"repost": target.repost, "when_paused": "deliver" if target.delivers_when_paused else "hold"}
        if target.is_airflow:
            sink |= _WAYS_TO_AIRFLOW[self.way_to_airflow] | {"asset" if target.is_asset else "dag_id": target.name}
            return sink | {"settle_seconds": self.settle, "max_event_bytes": self.max_event_bytes}
        if target.kind == "bucket":
            return sink | {"bucket": target.name}
        return sink | {"queue_url": f"{_QUEUES}/{target.queue}", "group_by": "data.group" if target.grouped else None}
