"""AWS calls and time per record, beside Powertools, and how many of the calls go to DynamoDB."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Row, Target
from benchmarks.records import check_once, check_queue
from benchmarks.rig.events import event_of
from benchmarks.rig.function_rig import FunctionRig, invoke
from benchmarks.rig.routes import MWAA_ENVIRONMENT, Source, asset_table
from headrace_cli.local.function import Function

BATCH = 1000
_PARTITIONS = 4


@dataclass(frozen=True)
class _Batch:
    calls: Counter[str]
    seconds: float


@dataclass(frozen=True)
class _Job:
    rig: FunctionRig
    source: Source
    records: int
    rounds: int
    queue: str | None = None
    lanes: int = 1

    def measure(self, who: str, function: Function, first: int = 0) -> list[_Batch]:
        """Warm batches only: the first, of one record, has the look-ups that a process makes once."""
        batches = []
        with function:
            for turn in range(1 + self.rounds):
                start = first + turn * self.records
                numbers = range(start, start + (self.records if turn else 1))
                event = event_of(self.source, numbers, lanes=self.lanes)
                self.rig.take_calls()
                seconds = invoke(function, event)
                batches.append(_Batch(self.rig.take_calls(), seconds))
                if self.queue:
                    check_queue(who, numbers, self.rig.emulator.drain_queue(self.queue))
                else:
                    check_once(who, numbers, self.rig.receiver.take_numbers())
        return batches[1:]


def run(bench: Bench) -> Iterator[Row]:
    records, rounds = bench.size((BATCH, 3), (100, 1))
    asset = asset_table("orders", None)
    with FunctionRig(bench.folder / "calls") as rig:
        queue, fifo = rig.new_fifo_queue()
        kinesis = yield from _beside_powertools("Kinesis to MWAA", _Job(rig, "Kinesis", records, rounds), asset)
        sqs = yield from _beside_powertools("SQS to MWAA", _Job(rig, "SQS", records, rounds), asset)
        job = _Job(rig, "Kinesis", records, rounds, queue)
        yield from _beside_powertools("Kinesis to FIFO SQS", job, fifo | {"group_by": "key"})
        job = _Job(rig, "Kafka", records, rounds, lanes=_PARTITIONS)
        kafka = job.measure("Headrace", rig.headrace("Kafka", asset | {"batch": True}))
    yield _dynamodb("Kinesis", "a lane and batch", kinesis, 1, 2)
    yield _dynamodb(f"Kafka, {_PARTITIONS} partitions", "a lane and batch", kafka, _PARTITIONS, 2)
    yield _dynamodb("SQS", "per 10 messages", sqs, records / 10, 1)


def _beside_powertools(work: str, job: _Job, sink: dict[str, Any]) -> Generator[Row, None, list[_Batch]]:
    """Returns Headrace's batches."""
    settings = {"SOURCE": job.source, "MWAA_ENVIRONMENT": MWAA_ENVIRONMENT, "QUEUE_URL": sink.get("queue_url", "")}
    ours = job.measure("Headrace", job.rig.headrace(job.source, sink))
    # Powertools keys on the record alone, so each of its runs needs records of its own.
    peer = job.measure("Powertools", job.rig.peer("powertools", settings), first=10**6 * (2 if job.queue else 1))

    def row(what: str, unit: str, value: Callable[[_Batch], float], target: Target | None) -> Row:
        mine, theirs = (Figure.of_rounds([value(batch) / job.records for batch in side]) for side in (ours, peer))
        return Row(
            work=f"{what}, {work}",
            unit=unit,
            ours=mine,
            peer_name="Powertools",
            peer=theirs,
            ratio=theirs / mine,
            target=target,
        )

    yield row("AWS calls", "a record", lambda batch: batch.calls.total(), Target("at least", 50))
    yield row("Time", "ms a record", lambda batch: batch.seconds * 1000, None)
    return ours


def _dynamodb(source: str, unit: str, batches: list[_Batch], per: float, most: int) -> Row:
    calls = Figure.of_rounds([batch.calls["dynamodb"] / per for batch in batches])
    return Row(work=f"DynamoDB calls, {source}", unit=unit, ours=calls, target=Target("at most", most))
