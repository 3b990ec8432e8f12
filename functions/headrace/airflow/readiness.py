"""Whether an event for an asset would reach its DAGs. Airflow accepts one just the same when it would not."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

from headrace.airflow.api import Asset, api_for
from headrace.airflow.client import Client
from headrace.airflow.consumers import Consumers, Status
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.state.ledger import Account, LedgerStore
from headrace.state.shared_answers import SharedAnswer

_FRESH_SECONDS = 10
_LEDGER_FRESH_SECONDS = 60
_ALL_PAUSED = "every DAG that it schedules is paused or broken; unpause or mend one"


@dataclass(frozen=True)
class _Check:
    name: str
    at: float
    asset: Asset | None
    obstacle: str | None


def obstacle_to(asset: Asset, consumers: Consumers, accounts: Mapping[str, Account], *, holds: bool) -> str | None:
    """Why records should wait in their source, and the fix. Without `holds`, a pause is no reason."""
    dags = list(asset.consumers)
    if dags and all(consumers.status(dag) is Status.PARTITIONED for dag in dags):
        return (
            f"only partitioned DAGs are scheduled on it ({', '.join(dags)}), and Airflow gives them no event without "
            "a partition key; schedule a DAG on the plain asset"
        )
    if not holds:
        return None
    ignoring = [dag for dag in dags if dag in accounts and accounts[dag].ignores_us]
    unlisted = [dag for dag, account in accounts.items() if account.unlisted_since and dag not in dags]
    broken = list(filter(consumers.has_import_errors, unlisted))
    if (dags or broken) and not any(consumers.status(dag) is Status.RUNNING for dag in dags if dag not in ignoring):
        if hidden := next((dag for dag in dags if consumers.status(dag) is Status.HIDDEN), None):
            return f"the route's user may not read {hidden}; add the user to its team, or let the user's role read it"
        return _ignored_by(ignoring[0]) if ignoring else _ALL_PAUSED
    if len(dags + broken) < 2 or not consumers.queues_each_event:
        return None
    for dag in dags + broken:
        is_left_out = dag in ignoring or dag in broken or consumers.status(dag) is Status.PAUSED
        if is_left_out and not consumers.catches_up(dag):
            return _ignored_by(dag) if dag in ignoring else _would_miss(dag)
    return None


def _ignored_by(dag: str) -> str:
    return (
        f"Airflow queues no run of {dag} for this route's events, as when the DAG belongs to a team and the route's "
        "user does not; add the user to that team"
    )


def _would_miss(dag: str) -> str:
    return (
        f"{dag} is paused, draining or broken, and would never get these records; "
        'unpause or mend it, delete it in Airflow if its file is gone, or set when_paused = "deliver"'
    )


class Readiness:
    def __init__(self, name: str, client: Client, shared: SharedAnswer, ledger: LedgerStore, *, holds: bool) -> None:
        self._name = name
        self._client = client
        self._shared = shared
        self._ledger = ledger
        self._holds = holds
        self._check: _Check | None = None
        self._accounts: Mapping[str, Account] = {}
        self._accounts_read_at = float("-inf")

    def asset(self, deadline: Deadline) -> Asset:
        """The asset, paused or not. Raises NotNow if it is not active."""
        return active(self._fresh_check(deadline).asset, self._name)

    def ready_asset(self, deadline: Deadline) -> Asset:
        check = self._fresh_check(deadline)
        if check.obstacle:
            raise NotNow(f"the asset {self._name!r} is not ready: {check.obstacle}")
        return active(check.asset, self._name)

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
        accounts = self._audited(deadline) if self._holds else {}
        api = api_for(self._client, deadline)
        asset = api.find_asset(self._name)
        obstacle = obstacle_to(asset, Consumers(api), accounts, holds=self._holds) if asset else None
        check = _Check(self._name, deadline.clock.now(), asset, obstacle)
        if self._client.pace.contended:
            self._shared.write(asdict(check))
        return check

    def _audited(self, deadline: Deadline) -> Mapping[str, Account]:
        """What the audit has learnt of the consumers. It changes once a minute at most."""
        if (now := deadline.clock.now()) - self._accounts_read_at >= _LEDGER_FRESH_SECONDS:
            with suppress(NotNow):
                ledger = self._ledger.load()
                self._accounts, self._accounts_read_at = ledger.accounts if ledger else {}, now
        return self._accounts


def active(asset: Asset | None, name: str) -> Asset:
    if asset is None:
        raise NotNow(f"Airflow has no active asset named {name!r}; check the name, and that its DAG file imports")
    return asset
