"""The README's table. It is made from the tables of docs/performance.md, which are the published results."""

import re
from collections.abc import Iterable, Iterator

from benchmarks.tables import blocks_of, with_blocks

_HEADLINES = {
    "Records lost in eight `kill -9`, Kinesis": r"Lost of [\d,]+, Kinesis",
    "Records lost in eight `kill -9`, SQS": r"Lost of [\d,]+, SQS",
    "Records a second from Kinesis": "Backlog, Kinesis",
    "Records a second from Kinesis, through MWAA": "Backlog, Kinesis, MWAA",
    "Records a second from SQS": "Backlog, SQS",
    "Records a second from Kafka, an event per message (the default)": "Backlog, Kafka",
    "Records a second from Kafka, an event per message, through MWAA": "Backlog, Kafka, MWAA",
    "Records a second from Kafka, with `batch = true`": "Backlog, Kafka, `batch`",
    "Median seconds from Kinesis to the event": "Latency, Kinesis, median",
    "Median seconds from SQS to the event, with the default batch window": "Latency, SQS, median",
    "Median seconds from SQS to the event, with no window": "Latency, SQS, `batch_window_seconds = 0`, median",
    "Records a second into a FIFO queue, 200 groups in order": "FIFO SQS, 200 groups, `strict`",
}
"""Each of the README's rows, and the pattern of the "Work" that it shows. All peers of that work are listed."""


def fill_readme(readme: str, page: str) -> str:
    blocks = blocks_of(page)
    rows = list(_rows(blocks.values()))
    lines = ["| | Headrace | Compared with |", "| --- | --- | --- |"]
    for label, work in _HEADLINES.items():
        shown = [row for row in rows if re.fullmatch(work, row["Work"])]
        if not shown:
            raise LookupError(f"No published result is named {work!r}; correct it in benchmarks/headlines.py")
        peers = "; ".join(f"{_median(row['Its figure'])} ({row['Beside']})" for row in shown)
        lines.append(f"| {label} | {_median(shown[0]['Headrace'])} | {peers} |")
    return with_blocks(readme, {"headlines": "\n".join(lines) + "\n", "machine": blocks["machine"]})


def _rows(blocks: Iterable[str]) -> Iterator[dict[str, str]]:
    for block in blocks:
        lines = [line[2:-2].split(" | ") for line in block.splitlines() if line.startswith("|")]
        yield from (dict(zip(lines[0], cells, strict=True)) for cells in lines[2:])


def _median(figure: str) -> str:
    return figure.partition(" (")[0]
