"""Which DAGs the ledger keeps an account for."""

from headrace.airflow.api import Asset
from headrace.airflow.consumers import Consumers, Status
from headrace.state.ledger import ANY_DAG, Account, Ledger

_REMOVED_DAG_KEPT_SECONDS = 7 * 24 * 3600


def update_roster(ledger: Ledger, asset: Asset, consumers: Consumers, now: float) -> None:
    accounts = ledger.accounts
    start = max((account.cursor for account in accounts.values()), default=ledger.began_at)
    for dag, account in list(accounts.items()):
        if dag == ANY_DAG or dag in asset.consumers:
            account.unlisted_since = 0
        elif _may_come_back(dag, account, consumers, now):
            account.unlisted_since = account.unlisted_since or now
        else:
            del accounts[dag]
    if not asset.consumers:
        accounts.setdefault(ANY_DAG, Account(cursor=start))
        return
    unclaimed = accounts.pop(ANY_DAG, None)
    for dag, joined_at in asset.consumers.items():
        if dag not in accounts:
            # The first consumers are also owed the events that have reached no run so far.
            cursor = _oldest_open(unclaimed) if unclaimed else max(start, joined_at)
            accounts[dag] = Account(cursor=cursor, joined_at=joined_at)


def _may_come_back(dag: str, account: Account, consumers: Consumers, now: float) -> bool:
    """Not so for a DAG that is in good order and has another schedule now."""
    if consumers.has_import_errors(dag):
        return True
    return consumers.status(dag) is Status.REMOVED and now - (account.unlisted_since or now) < _REMOVED_DAG_KEPT_SECONDS


def _oldest_open(account: Account) -> float:
    return min([account.cursor, *(miss.at for miss in account.missed)])
