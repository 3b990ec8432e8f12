"""Whether time and memory grow in step with the work, when one dimension of a batch is ten times the usual."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Row, Target, compared
from benchmarks.records import USUAL_BYTES, check_once
from benchmarks.rig.events import event_of
from benchmarks.rig.function_rig import FunctionRig, invoke
from benchmarks.rig.meter import cpu_seconds, peak_megabytes
from benchmarks.rig.routes import Source, asset_table

_IN_STEP = Target("at most", 12)
"""Ten times, and a fifth for noise."""


@dataclass(frozen=True)
class _Shape:
    source: Source
    records: int = 1000
    size: int = USUAL_BYTES
    lanes: int = 1
    sinks: int = 1


def run(bench: Bench) -> Iterator[Row]:
    # Records of 100 bytes, where 10,000 must fit into Lambda's 6 MB.
    small, usual, kafka = _Shape("Kinesis", size=100), _Shape("Kinesis"), _Shape("Kafka", lanes=4)
    pairs = {
        "10,000 records": (small, replace(small, records=10_000)),
        "Records of 3,000 bytes": (usual, replace(usual, size=3000)),
        "40 lanes of 250 records": (kafka, replace(kafka, records=10_000, lanes=40)),
        "10 sinks": (usual, replace(usual, sinks=10)),
    }
    with FunctionRig(bench.folder / "growth") as rig:
        for name, shapes in pairs.items():
            base, grown = (_measure(rig, shape, bench.size(7, 1)) for shape in shapes)
            for (what, unit), figure in grown.items():
                yield compared(f"{name}: {what}", unit, figure, "a tenth of it", base[what, unit], _IN_STEP)


def _measure(rig: FunctionRig, shape: _Shape, rounds: int) -> dict[tuple[str, str], Figure]:
    batch = {"batch": True} if shape.source == "Kafka" else {}
    sinks = [asset_table(f"orders-{at}", None) | batch | {"name": f"sink-{at}"} for at in range(shape.sinks)]
    wall, cpu = [], []
    with rig.headrace(shape.source, *sinks) as function:
        invoke(function, event_of(shape.source, range(1)))
        rig.receiver.take_numbers()
        idle = peak_megabytes(function)
        for turn in range(1, 2 + rounds):
            numbers = range(turn * shape.records, (turn + 1) * shape.records)
            event, before = event_of(shape.source, numbers, shape.size, shape.lanes), cpu_seconds(function)
            wall.append(invoke(function, event) * 1000)
            check_once("Headrace", [*numbers] * shape.sinks, rig.receiver.take_numbers())
            cpu.append((cpu_seconds(function) - before) * 1000)
        return {
            ("time", "ms"): Figure.of_rounds(wall[1:]),
            ("CPU", "ms"): Figure.of_rounds(cpu[1:]),
            ("added memory", "MB"): Figure.exact(peak_megabytes(function) - idle),
        }
