"""Spacing of calls after throttling. It outlives the invocation, so that many shards settle on a shared rate."""

from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.model.services import Clock

_SHORTEST = 0.1
_LONGEST = 20.0
_CONTENDED_FOR = 300


class Pace:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._interval = 0.0
        self._next_at = 0.0
        self._throttled_at = float("-inf")

    @property
    def contended(self) -> bool:
        return self._clock.now() - self._throttled_at < _CONTENDED_FOR

    def wait(self, deadline: Deadline) -> None:
        pause = self._next_at - self._clock.now()
        if pause > 0 and not deadline.wait(pause):
            # Lambda would bring the batch straight back, so do the waiting here.
            deadline.wait(max(0.0, deadline.spare() - 0.5))
            raise NotNow('Airflow is throttling calls; on MWAA, auth = "web_login" lifts the limit of ten a second')

    def throttled(self) -> None:
        self._throttled_at = self._clock.now()
        self._space(min(_LONGEST, max(_SHORTEST, self._interval * 2)))

    def answered(self) -> None:
        self._space(self._interval * 0.85 if self._interval > _SHORTEST / 4 else 0.0)

    def _space(self, interval: float) -> None:
        self._interval = interval
        self._next_at = self._clock.now() + interval * (0.5 + self._clock.random()) if interval else 0.0
