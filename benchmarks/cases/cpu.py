"""CPU time per record, from Kinesis to an asset."""

import time
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Row, Target, compared
from benchmarks.records import check_once
from benchmarks.rig.events import event_of
from benchmarks.rig.function_rig import FunctionRig, invoke
from benchmarks.rig.meter import cpu_seconds
from benchmarks.rig.routes import asset_table

RECORDS = 5000
_WARM_UPS = 2


def run(bench: Bench) -> Iterator[Row]:
    with FunctionRig(bench.folder / "cpu") as rig:
        for way, url in (("plain URL", rig.receiver.api.url), ("MWAA", None)):
            ours, bare = _take_turns(rig, url, bench.size(21, 3))
            work = f"CPU, Kinesis to an asset, {way}"
            yield compared(work, "µs a record", ours, "bare loop", bare, Target("at most", 2))


def _take_turns(rig: FunctionRig, url: str | None, rounds: int) -> tuple[Figure, Figure]:
    ours: list[float] = []
    bare: list[float] = []
    with rig.headrace("Kinesis", asset_table("orders", url)) as headrace, rig.peer("bare_loop") as loop:
        for turn in range(_WARM_UPS + rounds):
            numbers = range(turn * RECORDS, (turn + 1) * RECORDS)
            event = event_of("Kinesis", numbers)
            before = (cpu_seconds(headrace), cpu_seconds(loop)) if turn else (0, 0)
            invoke(headrace, event)
            check_once("Headrace", numbers, rig.receiver.take_numbers())
            answer = loop.invoke(event)
            check_once("The bare loop", numbers, range(answer["first"], answer["first"] + answer["count"]))
            # Each has had time to free the event, which it does after it answers.
            time.sleep(0.05)
            ours.append((cpu_seconds(headrace) - before[0]) / RECORDS * 1e6)
            bare.append((cpu_seconds(loop) - before[1]) / RECORDS * 1e6)
    return Figure.mean_of(ours[_WARM_UPS:]), Figure.mean_of(bare[_WARM_UPS:])
