"""Bugs that are patched into the function from here, to show that the simulation catches them."""

from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import msgspec

from headrace.airflow.mwaa import MwaaTransport
from headrace.airflow.stranded import Findings
from headrace.delivery.sending import Sending
from headrace.filters.chain_intake import ChainIntake
from headrace.model.outcome import AlreadyStored
from headrace.model.receipt import WakeUp
from headrace.replay import Replay
from headrace.sinks.airflow_asset import AirflowAsset
from headrace.sinks.airflow_dag_run import AirflowDagRun
from headrace.sinks.aws_sqs import AwsSqs
from headrace.sources.kinesis import Kinesis
from headrace.state.checkpoints import Checkpoints


def _around(owner, name, wrapper):
    """`wrapper` gets the real method first."""
    real = getattr(owner, name)
    return patch.object(owner, name, lambda *arguments, **named: wrapper(real, *arguments, **named))


def no_hold():
    return _around(Checkpoints, "claim", lambda real, self, lanes, hold: real(self, lanes, replace(hold, until=1)))


def no_settling():
    """The lane stays open and is read back, but at once."""

    def settle(self, call, began):
        for parcel in call:
            self._lanes[parcel.record.source.lane].doubt = (began, self._services.clock.now())
        return False

    return patch.object(Sending, "_settle", settle)


def no_read_back():
    def read_back(lanes, sink, deadline):
        for lane in lanes.values():
            lane.unread = False

    return patch("headrace.delivery.protocol.read_back", read_back)


def dead_letter_stored_late():
    """After the sends, though still before the commit and the answer."""

    def run(real, self, chains):
        store, later = self._store_dead_letter, []
        self._store_dead_letter = lambda *letter: later.append(letter) is None
        real(self, chains)
        for letter in later:
            store(*letter)

    return _around(Sending, "run", run)


def sdk_retries_a_post():
    def init(real, self, environment, services):
        real(self, environment, replace(services, aws=lambda service, retry: services.aws(service, retry=True)))

    return _around(MwaaTransport, "__init__", init)


def no_margin_for_airflows_clock():
    return patch("headrace.delivery.read_back.SINK_CLOCK_MARGIN", 0)


def airflow_stores_later_than_settle_seconds():
    """No bug, but the end of the promise."""

    def init(real, self, config, *others):
        real(self, msgspec.structs.replace(config, settle_seconds=1), *others)

    return _around(AirflowAsset, "__init__", init)


def a_409_counts_for_the_whole_batch():
    def send(real, self, parcels, deadline):
        with suppress(AlreadyStored):
            real(self, parcels, deadline)
        return [None] * len(parcels)

    return _around(AirflowDagRun, "send", send)


def failures_not_reported():
    return _around(Kinesis, "answer", lambda real, self, failed, **named: real(self, [], **named))


def nothing_acknowledged():
    return patch.object(Checkpoints, "claim", lambda self, lanes, hold: {})


def group_batched_under_strict_ordering():
    def init(real, self, config, *others):
        real(self, msgspec.structs.replace(config, ordering="batched"), *others)

    return _around(AwsSqs, "__init__", init)


def buffer_applies_a_retry_again():
    return patch.object(ChainIntake, "_released_earlier", lambda *arguments, **named: None)


def replay_has_no_lane_of_its_own():
    return patch("headrace.replay._in_replay_lane", lambda entries, replay: entries)


def replay_deletes_without_sending():
    return patch.object(Replay, "_dead_letter", lambda self, letter: None)


def no_wake_up():
    return patch("headrace.sinks.airflow_asset.find_stranded", lambda *arguments, **named: Findings())


def wake_up_at_every_sweep():
    return patch("headrace.sinks.airflow_asset.find_stranded", lambda *arguments, **named: Findings(WakeUp(1, ())))


CAUGHT_AS = {
    no_hold: "repeat",
    no_settling: "repeat",
    no_read_back: "repeat",
    dead_letter_stored_late: "late dead letter",
    sdk_retries_a_post: "repeat",
    no_margin_for_airflows_clock: "repeat",
    airflow_stores_later_than_settle_seconds: "repeat",
    a_409_counts_for_the_whole_batch: "loss",
    failures_not_reported: "loss",
    nothing_acknowledged: "stuck",
    group_batched_under_strict_ordering: "order",
    buffer_applies_a_retry_again: "loss",
    replay_has_no_lane_of_its_own: "loss",
    replay_deletes_without_sending: "loss",
    no_wake_up: "stranded",
    wake_up_at_every_sweep: "restless",
}
NEEDS = {
    a_409_counts_for_the_whole_batch: {"Kinesis", "run per batch"},
    buffer_applies_a_retry_again: {"rollback buffer"},
}
"""Routes without these features are not worth trying."""
