"""Events that Airflow stored and started no run for.

A run takes the events up to the moment at which it was queued. Later ones wait for yet another event.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from headrace.airflow.api import Api, Asset, Stored
from headrace.model.errors import NotNow
from headrace.model.identity import digest
from headrace.model.receipt import WakeUp, receipt_in

_MOST_EVENTS = 20
_RECENT = 600
_PATIENCE = 150
"""Two sweeps and a little."""


@dataclass
class Findings:
    wake_up: WakeUp | None = None
    without_run: set[int] = field(default_factory=set)
    """The events that no wake-up has helped or will help."""


def find_stranded(api: Api, asset: Asset, sender: str, now: float, *, wakes: bool) -> Findings:
    def scan(dags: list[str]) -> tuple[list[str], Findings]:
        events = list(_recent_events(api, asset, sender, now))
        findings = Findings()
        return [dag for dag in dags if _examine(events, dag, asset, sender, now, wakes, findings)], findings

    if not asset.consumers:
        return Findings()
    suspects, first = scan(list(asset.consumers))
    idle = [dag for dag in suspects if api.is_running(dag) and not api.is_queued(asset, dag)]
    if not idle:
        return Findings()
    # A run made between the two looks empties the queue, so look at the events once more.
    _, second = scan(idle)
    if second.wake_up and not (first.wake_up and first.wake_up.event == second.wake_up.event):
        # That event came meanwhile and may have queued a run, behind which its one wake-up would be stranded too.
        second.wake_up = None
    return second


def _recent_events(api: Api, asset: Asset, sender: str, now: float) -> Iterator[Stored]:
    """Newest first, back to our newest event with records and then while they are recent."""
    found = False
    try:
        for event in islice(api.newest_events(asset), _MOST_EVENTS):
            if found and event.at < now - _RECENT:
                return
            receipt = receipt_in(event.content, sender)
            found = found or (receipt is not None and receipt.wake_up is None)
            yield event
    except NotNow:
        # The listing fails on an event whose run is still queued. Those before it were taken by that run.
        if not found:
            raise


def _examine(
    events: list[Stored], dag: str, asset: Asset, sender: str, now: float, wakes: bool, findings: Findings
) -> bool:
    """Add what concerns one DAG to `findings`, and say whether it misses any event."""
    woken: set[int] = set()
    later_run = misses = False
    newest = True
    for event in events:
        receipt = receipt_in(event.content, sender)
        if receipt and receipt.wake_up:
            if digest(dag) in receipt.wake_up.dags:
                woken.add(receipt.wake_up.event)
        elif receipt:
            if dag not in event.runs and event.at >= asset.consumers[dag]:
                misses = True
                if later_run:
                    # A run takes only events newer than the run before it, so this one is passed over for good.
                    if event.at > now - _RECENT:
                        findings.without_run.add(event.id)
                elif newest and wakes and event.id not in woken:
                    dags = findings.wake_up.dags if findings.wake_up else ()
                    findings.wake_up = WakeUp(event.id, (*dags, digest(dag)))
                elif (woken or not wakes) and not findings.wake_up and event.at < now - _PATIENCE:
                    findings.without_run.add(event.id)
            newest = False
        later_run = later_run or dag in event.runs
    return misses
