"""Spacing of calls after throttling. It outlives the invocation, so that many shards settle on a shared rate."""

from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.model.services import Clock

_STEP = 0.05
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
        """The call keeps its turn: it is tried again within the interval, not after it."""
        self._throttled_at = self._clock.now()
        self._interval = min(_LONGEST, self._interval * 1.5 + _STEP)
        self._next_at = self._clock.now() + self._interval * (0.25 + self._clock.random() / 2)

    def posted(self) -> None:
        """A long interval shrinks faster than a short one. With one factor for all, the quick would stay quick."""
        interval = self._interval * (0.96 - 0.05 * self._interval**0.5)
        self._interval = interval if interval > _STEP / 5 else 0.0
        self._next_at = self._clock.now() + self._interval * (0.5 + self._clock.random()) if self._interval else 0.0
