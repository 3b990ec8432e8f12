"""The demo's verdict must be able to fail."""

import pytest

from headrace_cli.local.demo.tally import Tally

A1, A2, B1 = ({"group": group, "n": n} for group, n in [("a", 1), ("a", 2), ("b", 1)])


@pytest.mark.parametrize(
    ("received", "missing", "extra", "ok"),
    [
        ([B1, A1, A2], 0, 0, True),
        ([A1, B1], 1, 0, False),
        ([A1, A1, A2, B1], 0, 1, False),
        ([A1, A2, {**B1, "n": 9}], 1, 1, False),
        ([A2, A1, B1], 0, 0, False),
    ],
    ids=["groups interleaved", "lost", "repeated", "changed", "reordered"],
)
def test_only_every_record_once_and_in_group_order_passes(received, missing, extra, ok):
    tally = Tally("Kinesis", "queue", 3, [A1, A2, B1], ordered_by="group", received=received)
    assert (tally.missing, tally.extra, tally.ok) == (missing, extra, ok)
