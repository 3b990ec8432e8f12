"""The pollers against the emulator and the broker, with a scripted function."""

import json

import pytest

from headrace_cli.local.errors import StandInError
from headrace_cli.local.mappings.base import MAX_EVENT_BYTES
from headrace_cli.local.producers import Outgoing
from tests.cli.polling import ABC, crash, drain, failing, letters


@pytest.mark.parametrize(
    "answer",
    [crash, lambda _: failing("unknown"), lambda _: failing(None), lambda _: {"batchItemFailures": [{"id": "1"}]}],
    ids=["error", "unknown", "null", "misnamed"],
)
def test_an_error_or_a_bad_identifier_fails_the_whole_batch(shards_with, answer):
    assert [letters(event) for event in drain(shards_with(ABC), 3, answer)] == ["abc", "abc"]


def test_a_retried_batch_is_cut_anew(shards_with):
    events = drain(shards_with(ABC), 3, lambda event: failing(event["Records"][1]["kinesis"]["sequenceNumber"]), size=2)
    assert [letters(event) for event in events] == ["ab", "bc"]


def test_an_event_stays_under_lambdas_limit(shards_with):
    events = drain(shards_with([Outgoing(b"x" * 800_000)] * 7), 7)
    assert len(events) > 1
    assert max(len(json.dumps(event)) for event in events) < MAX_EVENT_BYTES


def test_a_poller_that_crashes_is_reported(shards_with):
    with pytest.raises(StandInError, match=r"A poller stopped.*ZeroDivisionError"):
        drain(shards_with(ABC), 3, lambda event: 1 / 0)


def test_a_mapping_without_partial_responses_takes_a_list_of_failures_for_success(shards_with):
    (reader,) = shards_with(ABC)
    reader.settings = {}
    events = drain([reader], 3, lambda event: failing(event["Records"][1]["kinesis"]["sequenceNumber"]))
    assert [letters(event) for event in events] == ["abc"]


def test_kinesis_halves_a_batch_after_an_error_if_its_mapping_says_so(shards_with):
    (reader,) = shards_with([*ABC, Outgoing(b"d", "key")])
    reader.settings = {"BisectBatchOnFunctionError": True}
    assert [letters(event) for event in drain([reader], 4, crash)] == ["abcd", "ab", "cd"]
