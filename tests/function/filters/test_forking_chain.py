"""The buffer against a plain model of a forking chain, under everything that Lambda and AWS may do to it."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from headrace.filters.rollback_buffer import held_blocks, intake
from headrace.model.record import Verdict
from tests.fakes.dynamodb import DynamoDb
from tests.fakes.errors import aws_error
from tests.fakes.world import Killed
from tests.function.filters.blockchain import Buffer, event, point, v1_event, v1_rollback
from tests.function.steps import KAFKA, KINESIS, SQS


@dataclass
class Block:
    point: dict
    events: list
    forwarded: bool = False


@dataclass
class Model:
    """The whole chain in a list. It writes what Oura would, and what the buffer must make of that."""

    random: random.Random
    min_depth: int
    v1: bool
    chain: list = field(default_factory=list)
    written: list = field(default_factory=list)
    expected: list = field(default_factory=list)

    def step(self):
        if not self.chain or self.random.random() < 0.8:
            return self.grow()
        kept = max(0, len(self.chain) - self.random.randint(0, self.min_depth + 2))
        orphans, self.chain = self.chain[kept:], self.chain[:kept]
        if self.v1 or self.random.random() < 0.5:
            at = self.chain[-1].point if self.chain else "origin"
            rollback = v1_rollback(at) if self.v1 else event("reset", at)
            return self.write([rollback], any(block.forwarded for block in orphans))
        for block in reversed(orphans):
            self.write([event("undo", block.point, {"tx": n}) for n in range(len(block.events))], block.forwarded)
        return None

    def grow(self):
        slot = self.chain[-1].point["slot"] + self.random.randint(1, 3) if self.chain else self.random.randrange(3)
        at = point(slot, f"{self.random.getrandbits(32):x}")
        parts = range(self.random.randint(1, 3))
        self.chain.append(Block(at, [v1_event(at, tx=n) if self.v1 else event("apply", at, {"tx": n}) for n in parts]))
        self.written += self.chain[-1].events
        for block in self.chain[: max(0, len(self.chain) - self.min_depth)]:
            if not block.forwarded:
                block.forwarded = True
                self.expected += block.events

    def write(self, events, forwarded):
        self.written += events
        self.expected += events if forwarded else []


class History:
    """A mapping that retries, and a sink with a checkpoint for each shard."""

    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        source = chance.choice([KINESIS, KAFKA, SQS])
        self.buffer = Buffer(min_depth := chance.randint(0, 4), source)
        self.buffer.world.through = self.through
        keys = [b"mainnet", b"preview"] if source is KINESIS else [b"mainnet"]
        self.models = {key: Model(chance, min_depth, v1=chance.random() < 0.3) for key in keys}
        self.log = []
        for _ in range(30):
            model = self.models[key := chance.choice(keys)]
            before = len(model.written)
            model.step()
            self.log += [(key, data) for data in model.written[before:]]
        self.split = chance.randrange(len(self.log)) if source is KINESIS else len(self.log)
        self.whole_batches = source is KAFKA
        self.acknowledged, self.nesting = 0, 0
        self.checkpoints, self.seen = {}, {}
        self.received = {key: [] for key in keys}
        self.faults = Counter()

    def run(self):
        for _ in range(2000):
            if self.acknowledged == len(self.log):
                return self
            self.invoke()
        raise AssertionError("the log did not drain")

    def happens(self, fault, probability):
        happens = self.random.random() < probability
        self.faults[fault] += happens
        return happens

    def through(self, call, perform):
        if self.nesting < 2 and self.happens("overlap", 0.05):
            for _ in range(self.random.choice([1, 1, 12])):
                self.invoke()
        if self.happens("refusal", 0.02):
            raise aws_error("Throttling")
        answer = perform()
        if self.happens("repeat by the SDK", 0.05):
            answer = perform()
        if self.happens("lost answer", 0.02):
            raise TimeoutError
        if self.happens("kill", 0.02):
            raise Killed
        return answer

    def invoke(self):
        start = self.acknowledged
        if start == len(self.log) or self.happens("repeat after success", 0.1):
            start = max(0, start - self.random.randint(1, 8))
        stop = min(start + self.random.randint(1, 6), self.split if start < self.split else len(self.log))
        self.nesting += 1
        with suppress(Killed):
            done = self.deliver(self.buffer.apply([self.record(at) for at in range(start, stop)]), start)
            if done == stop or not self.whole_batches:
                self.acknowledged = max(self.acknowledged, done)
        self.nesting -= 1

    def record(self, at):
        key, data = self.log[at]
        # Nothing is promised about a child shard's numbers, so here they start again.
        shard, sequence = ("parent", at + 100) if at < self.split else ("child", at - self.split)
        record = self.buffer.record(sequence, data, key=key, shard=shard)
        record.source.raw["at"] = at
        return record

    def deliver(self, records, done):
        for record in records:
            source = record.source
            if record.verdict is Verdict.BLOCKED or self.happens("sink failure", 0.08):
                return source.raw["at"]
            assert record.verdict in (None, Verdict.BUFFERED)
            if record.verdict is None:
                assert self.seen.setdefault((source.order_key, record.position), record.data) == record.data
                if record.position > self.checkpoints.get(source.order_key, (-1, 0)):
                    self.checkpoints[source.order_key] = record.position
                    self.received[record.key].append(record.data)
            done = source.raw["at"] + 1
        return done

    def check(self):
        assert self.received == {key: model.expected for key, model in self.models.items()}
        return self


def test_the_sink_gets_what_the_model_says():
    faults, forwarded = Counter(), 0
    for seed in range(400):
        try:
            history = History(seed).run().check()
        except AssertionError as error:
            raise AssertionError(f"History({seed}) fails") from error
        faults += history.faults
        forwarded += sum(map(len, history.received.values()))
    assert len(faults) == 7
    assert min(faults.values()) > 400
    assert forwarded > 4000


@pytest.mark.parametrize(
    ("owner", "name", "bug"),
    [
        (intake.ChainIntake, "_released_earlier", lambda *_, **__: None),
        (intake, "_cursor_key", lambda source: "one for all shards"),
        (held_blocks.Manifest, "segments", lambda self: {r.segment for b in self.chain.held for r in b.events}),
        (DynamoDb, "_allows", lambda *_: True),
    ],
    ids=["no cursor", "one cursor across a split", "released events not kept", "no compare before the swap"],
)
def test_planted_bugs_are_caught(monkeypatch, owner, name, bug):
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(AssertionError):
        all(History(seed).run().check() for seed in range(400))
