"""Peak memory for the largest event that Lambda sends."""

import gzip
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Row, Target
from benchmarks.records import check_once, check_queue, order
from benchmarks.rig.events import event_of
from benchmarks.rig.function_rig import FunctionRig, invoke
from benchmarks.rig.meter import peak_megabytes
from benchmarks.rig.routes import Source, asset_table
from headrace.model.limits import MAX_DECODED_BYTES, MAX_RECORDS_PER_RECORD
from headrace.testing import kinesis_event
from headrace_cli.local.mappings.base import MAX_EVENT_BYTES

_TARGET = Target("under", 200)


def run(bench: Bench) -> Iterator[Row]:
    with FunctionRig(bench.folder / "memory") as rig:
        to_asset = partial(_to_asset, rig, bench.size(3, 1))
        yield _row("6 MB from Kinesis to MWAA", to_asset("Kinesis", 300), _TARGET)
        yield _row("6 MB from Kinesis to MWAA, in four records", to_asset("Kinesis", 1_100_000), _TARGET)
        yield _row("6 MB from SQS to MWAA", to_asset("SQS", 300), _TARGET)
        yield _row("6 MB from Kafka to MWAA, `batch`", to_asset("Kafka", 300, batch=True), _TARGET)
        yield _row("6 MB from Kinesis to FIFO SQS", _to_queue(rig), _TARGET)
        yield _row("One gzip record at the decoding limits, to MWAA", _inflated(rig), None)


def _row(work: str, megabytes: float, target: Target | None) -> Row:
    return Row(work=work, unit="MB", ours=Figure.exact(megabytes), target=target)


def _most_records(source: Source, size: int) -> int:
    """How many fit into one event."""
    sample = range(10_000, 10_000 + (200 if size < 10_000 else 1))
    return MAX_EVENT_BYTES * len(sample) // len(json.dumps(event_of(source, sample, size), separators=(",", ":")))


def _to_asset(rig: FunctionRig, invocations: int, source: Source, size: int, **sink: Any) -> float:
    count = _most_records(source, size)
    with rig.headrace(source, asset_table("orders", None) | sink) as function:
        for start in range(0, invocations * count, count):
            numbers = range(start, start + count)
            invoke(function, event_of(source, numbers, size))
            check_once("Headrace", numbers, rig.receiver.take_numbers())
        return peak_megabytes(function)


def _to_queue(rig: FunctionRig) -> float:
    queue, sink = rig.new_fifo_queue()
    numbers = range(_most_records("Kinesis", 300))
    with rig.headrace("Kinesis", sink | {"group_by": "key"}) as function:
        invoke(function, event_of("Kinesis", numbers))
        check_queue("Headrace", numbers, rig.emulator.drain_queue(queue))
        return peak_megabytes(function)


def _inflated(rig: FunctionRig) -> float:
    numbers = range(MAX_RECORDS_PER_RECORD)
    lines = b"\n".join(order(number, MAX_DECODED_BYTES // len(numbers) - 1) for number in numbers)
    with rig.headrace("Kinesis", asset_table("orders", None), decode=["gzip", "lines"]) as function:
        invoke(function, kinesis_event([gzip.compress(lines, 1)]))
        check_once("Headrace", numbers, rig.receiver.take_numbers())
        return peak_megabytes(function)
