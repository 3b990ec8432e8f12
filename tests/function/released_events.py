"""Routes on which an event fails after the rollback buffer has released it.

`released_letters.json` holds the dead letter that release 0.1 (e374390) stored for each. It never changes.
"""

from typing import NamedTuple

from headrace.testing import kafka_event
from tests.function.routes import DONE, KAFKA, QUEUE, REPLAY

BUFFER = '[[filters]]\ntype = "RollbackBuffer"\nmin_depth = 1'
BLOCKS = [{"event": "apply", "point": {"slot": slot, "hash": f"0{slot}"}, "record": {"fee": slot}} for slot in (1, 2)]
MODULE = """
import json

def cents(message):
    value = json.loads(message.value())
    value.get("record", value)["fee"] *= 100
    return value

def cents_as_text(message):
    return json.dumps(cents(message))

def check(message):
    assert MENDED
    return True
"""


def where(expression):
    return f'[[filters]]\ntype = "Where"\nexpression = "{expression}"'


def map_to(expression):
    return f'[[filters]]\ntype = "Map"\nexpression = "{expression}"'


def python(name):
    return f'[[filters]]\ntype = "Python"\nfunction = "steps.{name}"'


class Case(NamedTuple):
    broken: list[str]
    mended: list[str]
    arrives: object
    refused: bool = False
    """Whether the queue refuses the event until the route is mended."""
    replayed: bool = False
    """Whether a replay has already failed, which overwrites the letter's reason."""


RECORD_ONLY = [BUFFER, where("data.record"), map_to("data.record")]
IN_CENTS = BLOCKS[0] | {"record": {"fee": 100}}


def at_the_sink(filters, arrives, replayed=False):
    return Case([*filters, QUEUE], [*filters, QUEUE], arrives, refused=True, replayed=replayed)


def mended(before, wrong, right, after, arrives):
    return Case([*before, wrong, *after], [*before, right, *after], arrives)


CASES = {
    "sink": at_the_sink(RECORD_ONLY, {"fee": 1}),
    "sink-after-function": at_the_sink([BUFFER, python("cents")], IN_CENTS),
    "sink-after-text": at_the_sink([BUFFER, python("cents_as_text")], IN_CENTS),
    "sink-function-first": at_the_sink([python("cents"), *RECORD_ONLY], {"fee": 100}),
    "sink-twice": at_the_sink([BUFFER, python("cents")], IN_CENTS, replayed=True),
    "sink-then-map": at_the_sink([BUFFER, map_to("data.record")], {"fee": 1}, replayed=True),
    "sink-map-added": Case([BUFFER, QUEUE], [*RECORD_ONLY, QUEUE], {"fee": 1}, refused=True),
    "sinks-where": mended([*RECORD_ONLY, QUEUE], 'where = "abs(data)"', 'where = "data.fee"', [], {"fee": 1}),
    "group_by": mended([*RECORD_ONLY, QUEUE], 'group_by = "abs(data)"', "", [], {"fee": 1}),
    "first-map": mended([BUFFER], map_to("data.recrod"), map_to("data.record"), [map_to("[data.fee]"), QUEUE], [1]),
    "second-map": mended(RECORD_ONLY, map_to("data.fe"), map_to("[data.fee]"), [QUEUE], [1]),
    "second-where": mended(RECORD_ONLY, where("abs(data)"), where("data.fee"), [python("cents"), QUEUE], {"fee": 100}),
    "function": mended(
        [BUFFER, python("cents"), python("check")], "", "", [map_to("data.record"), QUEUE], {"fee": 100}
    ),
    "before-the-buffer": mended([python("check"), BUFFER, python("cents")], "", "", [QUEUE], IN_CENTS),
}


def start(world, deploy, case, *, is_mended):
    world.sqs.fails = lambda entry: "InvalidMessageContents" if case.refused and not is_mended else None
    return deploy(KAFKA, *(case.mended if is_mended else case.broken), module=f"MENDED = {is_mended}\n{MODULE}")


def make_letter(world, deploy, name):
    case = CASES[name]
    function = start(world, deploy, case, is_mended=False)
    assert function(kafka_event(BLOCKS[:1] if name == "before-the-buffer" else BLOCKS)) == DONE
    if case.replayed:
        assert len(function(REPLAY)["kept"]) == 1
    (letter,) = world.dead_letters()
    return letter
