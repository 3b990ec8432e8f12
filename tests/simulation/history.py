"""One seeded history: a storm while records flow, a fix, a storm while they are replayed, and then calm sweeps."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from random import Random

from tests.fakes.world import BUCKET, World
from tests.simulation import payloads
from tests.simulation.backends import Backends
from tests.simulation.checker import Checker
from tests.simulation.faults import Faults
from tests.simulation.mappings import mapping_for
from tests.simulation.network import Network
from tests.simulation.plan import Plan
from tests.simulation.sandboxes import Lambda
from tests.simulation.timeline import Timeline
from tests.simulation.workload import FAILS_IN_THE_FILTER, Workload

_SWEEP = {"headrace": "sweep"}
_REPLAY = {"headrace": "replay"}
_MOST_CALM_REPLAYS = 12


@dataclass(frozen=True)
class Report:
    seed: int
    violation: str | None
    seen: Counter
    """The faults that fired, the route's features, the function's metrics, and the totals."""
    trace: list[str] | None


class Stage:
    """What the parts of a history share."""

    def __init__(self, seed, traced):
        self.random = Random(seed)
        self.timeline = Timeline(traced=traced)
        self.plan = Plan(self.random)
        self.workload = Workload(self.random, self.plan)
        self.faults = Faults(self.random, self.timeline)
        self.world = World(self.plan.airflow_major, self.timeline)
        self.checker = Checker(self.plan, self.workload, self.timeline)
        self.is_fixed = False
        """Whether the user has mended what made dead letters."""
        self._is_skewed = self.random.random() < 0.6

    def skew(self, most):
        if not self._is_skewed:
            return 0.0
        self.faults.count("skewed clock")
        return most * self.random.choice([-1, 1, self.random.uniform(-1, 1)])


class History:
    def __init__(self, seed, *, traced=False):
        self._seed = seed
        self._stage = stage = Stage(seed, traced)
        self._timeline, self._faults, self._random = stage.timeline, stage.faults, stage.random
        self._backends = Backends(stage)
        self._function = Lambda(stage, Network(stage, self._backends))
        self._has_assets = any(target.is_asset for target in stage.plan.targets)

    def run(self):
        stage = self._stage
        self._timeline.note("route", stage.plan.document())
        for phase in (self._flow, self._replay_in_a_storm, self._replay_in_calm, self._sweep_in_calm):
            self._timeline.note("phase", phase.__name__.strip("_").replace("_", " "))
            self._timeline.spawn(phase)
            self._timeline.run()
            if stage.checker.violation:
                break
        seen = self._faults.fired + stage.world.counts + Counter(stage.plan.features())
        seen["bad record"] = sum(item.kind in FAILS_IN_THE_FILTER for item in stage.workload.items)
        seen.update(histories=1, invocations=self._function.invocations, deliveries=stage.checker.delivered)
        return Report(self._seed, stage.checker.violation, seen, self._timeline.trace)

    def _flow(self):
        self._faults.begin()
        mapping_for(self._stage, self._function).start()
        for _ in range(self._random.choice([0, 1, 3]) if self._has_assets else 0):
            self._timeline.spawn(partial(self._function.invoke, _SWEEP), self._moment())
        if self._random.random() < 0.3:
            # Before the fix: failure objects go through, and dead letters fail again.
            self._timeline.spawn(self._replay, self._moment())
        for dag_id in self._stage.world.airflow.dags:
            if "consumer" in dag_id and self._faults.strikes("paused DAG", 5):
                start = self._moment()
                self._timeline.after(start, partial(self._backends.pause, dag_id, paused=True))
                self._timeline.after(start + self._moment(), partial(self._backends.pause, dag_id, paused=False))

    def _replay_in_a_storm(self):
        self._stage.is_fixed = True
        if self._stored():
            self._faults.begin()
            for _ in range(3):
                self._replay()
                self._timeline.sleep(self._moment())

    def _replay_in_calm(self):
        self._timeline.sleep(max(0, self._faults.calm_from - self._timeline.time))
        for _ in range(_MOST_CALM_REPLAYS):
            if not any(b'"hopeless"' not in data[:400] for _, data in self._dead_letters()) and not self._stored(
                "aws/"
            ):
                break
            self._replay()
            self._timeline.sleep(60)
        else:
            self._stage.checker.fail(f"stuck: replay leaves {self._stored()}")
        self._stage.checker.check_all_arrived(self._dead_letters())

    def _sweep_in_calm(self):
        if not self._has_assets:
            return
        airflow = self._stage.world.airflow
        for _ in range(2):
            self._function.invoke(_SWEEP)
            self._timeline.sleep(60)
        self._stage.checker.check_all_ran(airflow.dags)
        events = len(airflow.events)
        self._function.invoke(_SWEEP)
        if len(airflow.events) > events:
            self._stage.checker.fail("restless: an idle route posted an event")

    def _replay(self):
        if keys := self._stored():
            if self._faults.strikes("overlapping replay"):
                event = _REPLAY | {"keys": self._random.sample(keys, len(keys))}
                self._timeline.spawn(partial(self._function.invoke, event), self._random.random() ** 4 * 5)
            answer = self._function.invoke(_REPLAY)
            while answer and answer["remaining"]:
                answer = self._function.invoke(_REPLAY | {"keys": answer["remaining"]})

    def _stored(self, prefixes=("dead-letters/", "aws/")):
        return [key for key in self._stage.world.s3.under(BUCKET) if key.startswith(prefixes)]

    def _dead_letters(self):
        bodies = self._stage.world.s3.under(BUCKET, "dead-letters/").values()
        return [payloads.in_dead_letter(body, self._stage.workload) for body in bodies]

    def _moment(self):
        return self._random.choice([1, 20, 200]) * self._random.random()


def run_history(seed, *, traced=False):
    return History(seed, traced=traced).run()


def run_histories(seeds):
    """What they saw in all, and the violations by seed."""
    seen, violations = Counter(), {}
    for report in map(run_history, seeds):
        seen += report.seen
        if report.violation:
            violations[report.seed] = report.violation
    return seen, violations
