"""One seeded history: a storm while records flow, a fix, storms during the replays and the audit, and then calm."""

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
from tests.simulation.tasks import Tasks
from tests.simulation.timeline import Timeline
from tests.simulation.workload import FAILS_IN_THE_FILTER, Workload

_SWEEP = {"headrace": "sweep"}
_REPLAY = {"headrace": "replay"}
_MOST_CALM_REPLAYS = 15
_MOST_CALM_SWEEPS = 15
_UPSETS_SINCE = {
    "paused DAG": (2, 0),
    "DAG at max_active_runs": (2, 0),
    "DAG of another team": (3, 3),
    "draining DAG": (3, 4),
}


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
        self.world = World(self.plan.airflow[0], self.timeline)
        self.world.lambda_api.deploy(self.plan.route())
        self.checker = Checker(self.plan, self.workload, self.timeline)
        self.tasks = Tasks(self.plan, self.workload, self.checker)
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
        replays = self._replay_in_a_storm, self._replay_in_calm
        for phase in (self._flow, self._sweep_in_a_storm, *replays, self._sweep_in_a_storm, self._sweep_in_calm):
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
        if self._has_assets:
            self._function.invoke(_SWEEP)  # The audit begins with the deployment.
        self._faults.begin()
        mapping = mapping_for(self._stage, self._function)
        mapping.start()
        if self._random.random() < 0.3:
            # Before the fix: failure objects go through, and dead letters fail again.
            self._timeline.spawn(self._replay, self._moment())
        self._upset_consumers()
        self._timeline.sleep(self._moment())
        while self._has_assets and mapping.unacknowledged:
            self._sweep()

    def _upset_consumers(self):
        for dag_id in (dag_id for target in self._stage.plan.targets for dag_id in target.consumers):
            for fault, version in _UPSETS_SINCE.items():
                if self._stage.plan.airflow >= version and self._faults.strikes(fault, 3):
                    upset, start = partial(self._backends.upset, dag_id, fault), self._moment()
                    self._timeline.after(start, partial(upset, is_on=True))
                    self._timeline.after(start + self._moment(), partial(upset, is_on=False))

    def _sweep(self):
        if self._faults.strikes("overlapping sweep"):
            self._timeline.spawn(partial(self._function.invoke, _SWEEP), self._random.random() ** 4 * 5)
        self._function.invoke(_SWEEP)
        # Long steps keep an outage cheap.
        self._timeline.sleep(max(60, self._faults.outage_left() / 2))

    def _sweep_in_a_storm(self):
        if self._stage.tasks.outstanding():
            self._faults.begin()
            self._upset_consumers()
            for _ in range(4):
                self._sweep()

    def _wait_for_calm(self):
        self._timeline.sleep(max(0, self._faults.calm_from - self._timeline.time))

    def _replay_in_a_storm(self):
        self._stage.is_fixed = True
        if self._stored():
            self._faults.begin()
            for _ in range(3):
                self._replay()
                self._timeline.sleep(self._moment())

    def _replay_in_calm(self):
        self._wait_for_calm()
        for _ in range(_MOST_CALM_REPLAYS):
            if not any(b'"hopeless"' not in data[:400] for _, data in self._dead_letters()) and not self._stored(
                "aws/"
            ):
                break
            self._replay()
            self._sweep() if self._has_assets else self._timeline.sleep(60)
        else:
            self._stage.checker.fail(f"stuck: replay leaves {self._stored()}")
        self._stage.checker.check_all_arrived(self._dead_letters())

    def _sweep_in_calm(self):
        if not self._has_assets:
            return
        self._wait_for_calm()
        airflow, tasks = self._stage.world.airflow, self._stage.tasks
        for _ in range(_MOST_CALM_SWEEPS):
            tasks.named.clear()
            self._sweep()
            if not tasks.outstanding():
                break
        else:
            self._stage.checker.fail(f"stranded: no task has got {tasks.outstanding()}")
        self._sweep()
        events = len(airflow.events)
        tasks.named.clear()
        self._sweep()
        if len(airflow.events) > events:
            self._stage.checker.fail("restless: an idle route posted an event")
        if false := tasks.falsely_named():
            self._stage.checker.fail(f"false alarm: the tasks have all of {false}")
        if tasks.named:
            self._faults.count("event named by the alarm")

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
