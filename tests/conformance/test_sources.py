"""What every source must do. The last test shows that a wrong source fails."""

from functools import partial

import msgspec
import pytest

from headrace.model.errors import UnknownEvent
from headrace.model.identity import Lane
from headrace.model.loading import component_names
from headrace.sources.kinesis.runtime import Kinesis
from tests.conformance.harness import all_harnesses, assert_has_harness, each, plant
from tests.conformance.running import FAULTS, PRIVATE, assert_survives_a_fault_at_each_call, mentions
from tests.function.routes import DONE, REPLAY, SWEEP

SINKS, SOURCES = all_harnesses("sinks"), all_harnesses("sources")
AIRFLOW, QUEUE = SINKS["airflow_asset-mwaa"], SINKS["aws_sqs-fifo"]
NO_BATCHES = [None, [], "text", {}, {"headrace": "swep"}, {"Records": [{}]}, {"Records": [{"eventSource": "aws:s3"}]}]

every_source = each("source", SOURCES)
both_kinds_of_sink = each("sink", {"read back": AIRFLOW, "idempotent": QUEUE})


@pytest.mark.parametrize("name", component_names("sources"))
def test_every_source_has_a_harness(name):
    assert_has_harness("sources", name)


@every_source
@both_kinds_of_sink
@each("fault", FAULTS)
def test_each_record_of_the_source_arrives_once_whichever_call_fails(start, source, sink, fault):
    assert_survives_a_fault_at_each_call(partial(start, source, sink), fault)


@every_source
def test_a_task_gets_the_values_that_the_producer_wrote(start, source):
    values = [{"id": 2**70, "items": [None, True]}, "Köln 🌊", 0, [], "x" * 200_000]
    start(source, AIRFLOW).deliver(values).assert_arrived(values)


@every_source
def test_a_batch_that_comes_again_cut_anew_repeats_nothing(start, source):
    route = start(source, AIRFLOW)
    entries = route.write([0, 1, 2])
    route.deliver().cold_start()
    route.waiting = entries[1:]
    route.deliver([3]).assert_arrived([0, 1, 2, 3])


@every_source
def test_equal_numbers_in_two_shards_partitions_or_groups_are_two_records(start, source):
    route = start(source, AIRFLOW)
    for lane in range(2):
        assert route.function(source.event([source.entry("same", 0, lane)])) == DONE
    assert route.arrived == ["same", "same"]


@every_source
def test_a_failed_record_comes_again_and_in_an_ordered_source_so_does_all_behind_it(start, source):
    route = start(source, SINKS["aws_s3-plain"])  # This sink keeps no order itself.
    route.write([0, PRIVATE, 2])
    route.refuse_writes(lambda request: mentions(request, PRIVATE))
    route.invoke()
    if route.config.source.ordered:
        assert route.unacknowledged[-2:] == [PRIVATE, 2]
    else:
        assert route.unacknowledged == [PRIVATE]
    route.world.heal()
    route.deliver().assert_arrived([0, PRIVATE, 2])


@every_source
def test_without_time_nothing_is_sent_and_nothing_is_acknowledged(start, source):
    route = start(source, AIRFLOW)
    route.write([1, 2])
    route.invoke(seconds_left=0)
    assert (route.arrived, route.unacknowledged) == ([], [1, 2])


@every_source
def test_an_entry_that_cannot_be_read_is_a_dead_letter_by_itself(start, source):
    route = start(source, AIRFLOW)
    source.damage(route.write([0, 1, 2])[1])
    route.deliver().assert_arrived([0, 2])
    assert len(route.world.dead_letters()) == 1


@every_source
def test_a_dead_letter_keeps_its_entry_as_an_event_that_replays(start, source):
    route = start(source, AIRFLOW)
    AIRFLOW.reject(route.world, lambda request: mentions(request, PRIVATE))
    entries = route.write([0, PRIVATE, 2])
    route.deliver()
    assert [letter["event"] for letter in route.world.dead_letters()] == [source.event(entries[1:2])]
    route.world.heal()
    route.function(REPLAY)
    route.assert_arrived([0, 2, PRIVATE])
    route.assert_logs_nothing_private()


@every_source
def test_an_event_of_another_kind_raises_and_so_acknowledges_nothing(start, source):
    route = start(source, AIRFLOW)
    name = route.config.source.component
    others = [one.event([one.entry(1, 0, 0)]) for key, one in SOURCES.items() if not key.startswith(f"{name}-")]
    for event in NO_BATCHES:
        with pytest.raises(UnknownEvent):
            route.function(event)
    for event in others:
        with pytest.raises(UnknownEvent, match=f"not a batch from {route.config.source.type}"):
            route.function(event)
    assert route.world.calls == []


@every_source
def test_an_empty_batch_makes_no_call(start, source):
    route = start(source, AIRFLOW)
    assert (route.function(source.event([])), route.world.calls) == (DONE, [])


@every_source
def test_a_sweep_calls_only_the_services_that_the_source_declares(start, source):
    route = start(source, SINKS["aws_s3-plain"])
    route.function(SWEEP)
    route.assert_calls_only_declared_services()


def with_entries(**changes):
    return lambda read, self, event: [msgspec.structs.replace(entry, **changes) for entry in read(self, event)]


def numbered_within_the_batch(read, self, event):
    return [msgspec.structs.replace(entry, sequence=at) for at, entry in enumerate(read(self, event))]


WRONG_SOURCES = {
    "reports no failure": (
        "answer",
        lambda *_, **__: DONE,
        partial(test_each_record_of_the_source_arrives_once_whichever_call_fails, sink=QUEUE, fault=FAULTS["refused"]),
    ),
    "reports only the last failure": (
        "answer",
        lambda answer, self, failed, **named: answer(self, failed[-1:], **named),
        test_a_failed_record_comes_again_and_in_an_ordered_source_so_does_all_behind_it,
    ),
    "positions depend on the batch": (
        "read",
        numbered_within_the_batch,
        test_a_batch_that_comes_again_cut_anew_repeats_nothing,
    ),
    "one lane for all shards": (
        "read",
        with_entries(lane=Lane("stream", "all")),
        test_equal_numbers_in_two_shards_partitions_or_groups_are_two_records,
    ),
    "empty dead letters": (
        "event_of",
        lambda *_: {"Records": []},
        test_a_dead_letter_keeps_its_entry_as_an_event_that_replays,
    ),
    "an item that no task can read": (
        "item",
        lambda item, self, record: {"data": item(self, record)["Data"]},
        test_a_task_gets_the_values_that_the_producer_wrote,
    ),
}


@each(("method", "bug", "test"), WRONG_SOURCES)
def test_a_wrong_source_fails(start, monkeypatch, method, bug, test):
    plant(monkeypatch, Kinesis, method, bug)
    with pytest.raises(AssertionError):
        test(start, source=SOURCES["kinesis-plain"])
