"""Whether an event for an asset would reach a DAG. Airflow accepts one just the same when it would not."""

from dataclasses import asdict, dataclass

from headrace.airflow.api import Asset, api_for
from headrace.airflow.client import Client
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.state.shared_answers import SharedAnswer

_FRESH_SECONDS = 10


@dataclass(frozen=True)
class _Check:
    name: str
    at: float
    asset: Asset | None
    all_paused: bool


class AssetWatch:
    def __init__(self, name: str, client: Client, shared: SharedAnswer, *, holds_when_paused: bool) -> None:
        self._name = name
        self._client = client
        self._shared = shared
        self._holds_when_paused = holds_when_paused
        self._check: _Check | None = None

    def asset(self, deadline: Deadline) -> Asset:
        """The asset, paused or not. Raises NotNow if it is not active."""
        if (asset := self._fresh_check(deadline).asset) is None:
            raise NotNow(
                f"Airflow has no active asset named {self._name!r}; check the name, and that its DAG file imports"
            )
        return asset

    def ready_asset(self, deadline: Deadline) -> Asset:
        if self._fresh_check(deadline).all_paused:
            raise NotNow(f"every DAG that {self._name!r} schedules is paused or broken; unpause or mend one")
        return self.asset(deadline)

    def look_again(self, deadline: Deadline) -> None:
        self._check = self._ask_airflow(deadline)

    def _fresh_check(self, deadline: Deadline) -> _Check:
        if self._check is None or not self._is_fresh(self._check, deadline):
            shared, pace = None, self._client.pace
            # A hundred shards that each asked for themselves would use up MWAA's ten calls a second.
            if pace.contended and not (shared := self._shared_check(deadline)):
                pace.wait(deadline)  # By our turn another may have asked.
                shared = self._shared_check(deadline)
            self._check = shared or self._ask_airflow(deadline)
        return self._check

    def _is_fresh(self, check: _Check, deadline: Deadline) -> bool:
        return check.name == self._name and abs(deadline.clock.now() - check.at) < _FRESH_SECONDS

    def _shared_check(self, deadline: Deadline) -> _Check | None:
        if not (stored := self._shared.read()):
            return None
        check = _Check(**{**stored, "asset": stored["asset"] and Asset(**stored["asset"])})
        return check if self._is_fresh(check, deadline) else None

    def _ask_airflow(self, deadline: Deadline) -> _Check:
        api = api_for(self._client, deadline)
        asset = api.find_asset(self._name)
        consumers = asset.consumers if asset and self._holds_when_paused else {}
        all_paused = bool(consumers) and not any(map(api.is_running, consumers))
        check = _Check(self._name, deadline.clock.now(), asset, all_paused)
        if self._client.pace.contended:
            self._shared.write(asdict(check))
        return check
