"""Each filter runs once on a replayed event, wherever it failed and whichever release stored its letter."""

import base64
import json
from pathlib import Path

import pytest

from headrace.testing import try_route
from tests.fakes.world import BUCKET
from tests.function.released_events import (
    BLOCKS,
    BUFFER,
    CASES,
    MODULE,
    RECORD_ONLY,
    make_letter,
    map_to,
    python,
    start,
    where,
)
from tests.function.routes import KAFKA, QUEUE, REPLAY, in_queue

FIRST_RELEASE = json.loads(Path(__file__).with_name("released_letters.json").read_text())


def store(world, letter):
    world.s3.objects[BUCKET, f"dead-letters/orders/main/{letter['id']}.json"] = json.dumps(letter).encode()


@pytest.mark.parametrize("failed_replays", [0, 2])
@pytest.mark.parametrize("stored_by", ["today", "0.1"])
@pytest.mark.parametrize("name", CASES)
def test_each_filter_runs_once(world, deploy, name, stored_by, failed_replays):
    store(world, make_letter(world, deploy, name) if stored_by == "today" else FIRST_RELEASE[name])
    for _ in range(failed_replays):
        assert len(start(world, deploy, CASES[name], is_mended=False)(REPLAY)["kept"]) == 1
    assert start(world, deploy, CASES[name], is_mended=True)(REPLAY)["kept"] == []
    assert (in_queue(world), world.dead_letters()) == ([CASES[name].arrives], [])


@pytest.mark.parametrize("stored_by", ["today", "0.1"])
def test_an_event_that_gets_further_and_fails_again_still_passes_each_filter_once(world, deploy, stored_by):
    store(world, make_letter(world, deploy, "function") if stored_by == "today" else FIRST_RELEASE["function"])
    function = start(world, deploy, CASES["function"], is_mended=True)
    world.sqs.fails = lambda entry: "InvalidMessageContents"
    assert "SQS refused" in function(REPLAY)["kept"][0]["reason"]
    start(world, deploy, CASES["function"], is_mended=True)(REPLAY)
    assert in_queue(world) == [{"fee": 100}]


def test_the_letter_holds_the_event_as_the_buffer_did_so_a_changed_filter_applies(world, deploy):
    released = make_letter(world, deploy, "sink")["released"]
    assert (json.loads(base64.b64decode(released["data"])), released["filters_passed"]) == (BLOCKS[0], 0)
    world.sqs.fails = lambda entry: None
    deploy(KAFKA, BUFFER, map_to("data.point"), QUEUE)(REPLAY)
    assert in_queue(world) == [BLOCKS[0]["point"]]


@pytest.mark.parametrize("stored_by", ["today", "0.1"])
def test_a_where_that_is_added_to_drop_the_event_ends_its_letter(world, deploy, stored_by):
    store(world, make_letter(world, deploy, "first-map") if stored_by == "today" else FIRST_RELEASE["first-map"])
    assert deploy(KAFKA, BUFFER, where("data.recrod"), map_to("data.recrod"), QUEUE)(REPLAY)["kept"] == []
    assert (in_queue(world), world.dead_letters()) == ([], [])


def test_an_old_letter_whose_changed_event_is_dropped_stays(world, deploy):
    store(world, FIRST_RELEASE["sink"])
    (kept,) = deploy(KAFKA, BUFFER, map_to("data.record"), where("data.point"), QUEUE)(REPLAY)["kept"]
    assert ("delete the letter" in kept["reason"], len(world.dead_letters())) == (True, 1)


def test_an_old_letter_that_fits_two_places_stays_until_it_is_told_which(world, deploy):
    letter = FIRST_RELEASE["second-map"]
    function = deploy(KAFKA, *RECORD_ONLY, map_to("[data.fee]"), map_to("{fees: data}"), QUEUE)
    store(world, letter)
    assert "filters_passed" in function(REPLAY)["kept"][0]["reason"]
    store(world, letter | {"released": letter["released"] | {"filters_passed": 2}})
    function(REPLAY)
    assert in_queue(world) == [{"fees": [1]}]


def test_without_the_buffer_a_letter_stays_unless_no_filter_is_in_question(world, deploy):
    make_letter(world, deploy, "sink")
    world.sqs.fails = lambda entry: None
    assert "min_depth = 0" in deploy(KAFKA, python("cents"), QUEUE, module=MODULE)(REPLAY)["kept"][0]["reason"]
    deploy(KAFKA, QUEUE)(REPLAY)
    assert in_queue(world) == [BLOCKS[0]]


def test_an_old_letter_from_the_sink_needs_no_buffer(world, deploy):
    store(world, FIRST_RELEASE["sink"])
    deploy(KAFKA, *RECORD_ONLY[1:], QUEUE)(REPLAY)
    assert in_queue(world) == [{"fee": 1}]


@pytest.mark.parametrize("stored_by", ["today", "0.1"])
def test_trying_a_letter_shows_what_its_replay_would_send(world, deploy, tmp_path, stored_by):
    letter = make_letter(world, deploy, "second-map") if stored_by == "today" else FIRST_RELEASE["second-map"]
    start(world, deploy, CASES["second-map"], is_mended=True)
    assert try_route(tmp_path / "orders.toml", letter).sent() == [[1]]
