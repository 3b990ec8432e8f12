"""The rate at which a backlog becomes asset events."""

import hashlib
import itertools
import time
from collections.abc import Sequence

from benchmarks.figures import Figure
from benchmarks.records import check_once, outgoing
from benchmarks.rig.airflow_rig import SHARDS, AirflowRig, AssetEvent, Feed, RouteSettings
from benchmarks.rig.watchers import Watcher
from headrace_cli.local.producers import Outgoing

STRETCHES = 3


def headrace_rate(rig: AirflowRig, route: RouteSettings, records: int, rounds: int) -> Figure:
    return Figure.of_rounds([_drain(rig, route, records) for _ in range(rounds)])


def watcher_rate(rig: AirflowRig, watcher: Watcher, records: int, warm_up: int) -> Figure:
    """Its start is not counted: the clock runs from the last of its first `warm_up` events."""
    feed = rig.new_feed(watcher.source)
    _fill(feed, records)
    with rig.watching(feed, watcher):
        rig.wait_for_records(feed, records)
    return rate_of_stretches(_checked(rig, feed, records, f"The {watcher.source} {watcher.name}"), warm_up)


def rate_of_stretches(events: Sequence[AssetEvent], warm_up: int) -> Figure:
    """The rate after the warm-up, between those of its slowest and its fastest third."""

    def rate(after: int, last: int) -> float:
        records = sum(len(event.numbers) for event in events[after + 1 : last + 1])
        return records / (events[last].committed_at - events[after].committed_at)

    cuts = [warm_up - 1 + (len(events) - warm_up) * part // STRETCHES for part in range(STRETCHES + 1)]
    rates = [rate(after, last) for after, last in itertools.pairwise(cuts)]
    return Figure(rate(cuts[0], cuts[-1]), min(rates), max(rates))


def _drain(rig: AirflowRig, route: RouteSettings, records: int) -> float:
    """The clock runs from the start of the mapping, so cold starts are counted."""
    feed = rig.new_feed(route.source)
    _fill(feed, records)
    with rig.deployed(feed, route) as deployment:
        began = time.time()
        deployment.start()
        rig.wait("Headrace did not drain its backlog", lambda: deployment.mapping.acknowledged >= records)
    return records / (_checked(rig, feed, records, "Headrace")[-1].committed_at - began)


def _fill(feed: Feed, records: int) -> None:
    backlog = outgoing(range(records))
    if feed.inlet.kind == "stream":
        # Even shards, so that each of the watcher's reads is full to the end.
        keys = _key_for_each_shard()
        backlog = [Outgoing(record.data, keys[at % SHARDS]) for at, record in enumerate(backlog)]
    feed.inlet.send(backlog)


def _key_for_each_shard() -> list[str]:
    keys = (f"key-{number}" for number in range(100 * SHARDS))
    digests = {key: int.from_bytes(hashlib.md5(key.encode(), usedforsecurity=False).digest()) for key in keys}
    return list({digest * SHARDS >> 128: key for key, digest in digests.items()}.values())


def _checked(rig: AirflowRig, feed: Feed, records: int, who: str) -> list[AssetEvent]:
    events = rig.events(feed)
    check_once(who, range(records), (number for event in events for number in event.numbers))
    return events
