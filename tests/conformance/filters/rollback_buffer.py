import json

from tests.conformance.harness import FilterHarness
from tests.conformance.running import PRIVATE
from tests.function.filters.blockchain import event, point


def block(kind, slot, fork="a"):
    return json.loads(event(kind, point(slot, fork), {"memo": PRIVATE}))


KEPT = [block("apply", 1), block("apply", 2), *(block("apply", slot, "b") for slot in (3, 4, 5))]

HARNESSES = {
    "with_a_fork": FilterHarness(
        table='[[filters]]\ntype = "RollbackBuffer"\nmin_depth = 2',
        records=[*KEPT[:2], block("apply", 3), block("undo", 3), *KEPT[2:]],
        forwarded=KEPT[:3],
        bad={"no event": PRIVATE},
    )
}
