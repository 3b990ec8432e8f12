"""What it saves to encode an event with msgspec and splice it into botocore's request to MWAA."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Row, compared
from benchmarks.records import check_once
from benchmarks.rig.events import event_of
from benchmarks.rig.function_rig import FunctionRig, invoke
from benchmarks.rig.meter import cpu_seconds
from benchmarks.rig.routes import asset_table

_RECORDS = 5000
_WARM_UPS = 2


def run(bench: Bench) -> Iterator[Row]:
    spent: tuple[list[float], list[float]] = [], []
    with FunctionRig(bench.folder / "encoding") as rig:
        sink = asset_table("orders", None)
        other = rig.peer("botocore_encoding", {"HEADRACE_ROUTE": str(rig.route("Kinesis", sink))})
        with rig.headrace("Kinesis", sink) as spliced, other as plain:
            for turn in range(_WARM_UPS + bench.size(21, 3)):
                numbers = range(turn * _RECORDS, (turn + 1) * _RECORDS)
                event = event_of("Kinesis", numbers)
                for function, rounds in zip((spliced, plain), spent, strict=True):
                    before = cpu_seconds(function) if turn else 0
                    invoke(function, event)
                    check_once("Headrace", numbers, rig.receiver.take_numbers())
                    rounds.append((cpu_seconds(function) - before) / _RECORDS * 1e6)
    ours, theirs = (Figure.mean_of(rounds[_WARM_UPS:]) for rounds in spent)
    yield compared("CPU, encoding an event for MWAA", "µs a record", ours, "botocore encodes it", theirs)
