"""From the start of the process to its first answer. Headrace sets itself up in its first invocation."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Row, Target, compared
from benchmarks.records import check_once
from benchmarks.rig.events import event_of
from benchmarks.rig.function_rig import FunctionRig, invoke
from benchmarks.rig.routes import asset_table


def run(bench: Bench) -> Iterator[Row]:
    ours, least = [], []
    with FunctionRig(bench.folder / "cold-start") as rig:
        for _ in range(1 + bench.size(15, 2)):
            event = event_of("Kinesis", range(1))
            with rig.headrace("Kinesis", asset_table("orders", None)) as function:
                ours.append(invoke(function, event) * 1000)
            check_once("Headrace", range(1), rig.receiver.take_numbers())
            with rig.peer("least_handler") as function:
                least.append(invoke(function, event) * 1000)
    # The first round compiles the modules, which a bundle holds compiled.
    figures = Figure.of_rounds(ours[1:]), Figure.of_rounds(least[1:])
    yield compared(
        "Cold start, Kinesis to MWAA", "ms", figures[0], "least handler", figures[1], Target("at most", 1.25)
    )
