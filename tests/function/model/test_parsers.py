"""Seeded properties of the parsers that are our own."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.model.errors import BadRecord
from headrace.model.position import WHOLE, format_position, parse_position
from headrace.model.progress import Progress
from headrace.model.values import dump_json, parse_json, read_value
from headrace.sinks.aws_sqs.message import group_id, message_body
from headrace.sources.kinesis import kpl
from tests.fakes.sqs import Sqs
from tests.function.aggregates import Aggregate, framed

seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(st.lists(st.tuples(st.text(max_size=200), st.binary(max_size=300))))
def test_kpl_reads_what_protobuf_writes(pairs):
    records = [{"key_index": at, "hash_index": 2**63, "data": data, "future": 1} for at, (_, data) in enumerate(pairs)]
    message = Aggregate(keys=[key for key, _ in pairs], records=records).SerializeToString()
    assert kpl.unpack(framed(message)) == [(key.encode(), data) for key, data in pairs]
    assert kpl.unpack(framed(message) + b"x") is None


@seeded
@given(st.binary(), st.integers(0, 30), st.integers(0, 30))
def test_a_damaged_aggregate_is_a_bad_record_and_never_a_crash(noise, start, length):
    good = Aggregate(keys=["k"], records=[{"key_index": 0, "data": b"0123456789"}] * 2).SerializeToString()
    message = good[:start] + noise + good[start + length :]
    try:
        records = kpl.unpack(framed(message))
    except BadRecord:
        return
    assert all(key in message and data in message for key, data in records)


positions = st.tuples(st.integers(0, 10**129), st.integers(0, 10**15) | st.just(WHOLE))


@seeded
@given(positions)
def test_positions_survive_as_text(position):
    assert parse_position(format_position(position)) == position


@seeded
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 40), st.integers(0, 5))))
def test_progress_covers_exactly_what_was_added(steps):
    progress, expected = Progress(), set()
    for prefix, first, length in steps:
        progress = progress.advanced((prefix, 0), [((first, 0), (first + length, 0))])
        expected |= {*range(prefix + 1), *range(first, first + length + 1)}
    assert {number for number in range(50) if progress.covers((number, 0))} == expected


@seeded
@given(st.from_regex(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?([eE][+-]?[0-9]{1,3})?", fullmatch=True))
def test_no_number_is_changed(text):
    assert Decimal(dump_json(parse_json(text.encode())).decode()) == Decimal(text)


@pytest.mark.parametrize("depth", [129, 100_000])
def test_deep_nesting_is_a_bad_record(depth):
    with pytest.raises(BadRecord, match="nested more than 128"):
        read_value(b"[" * depth + b"]" * depth)
    assert read_value(b"[" * 128 + b"]" * 128)


@seeded
@given(st.binary() | st.text().map(str.encode) | st.text().map(lambda text: json.dumps([text]).encode()), st.text())
def test_sqs_takes_every_body_and_group(data, group):
    for as_text in (False, True):
        body, encoding = message_body(data, as_text=as_text)
        entry = {"MessageBody": body, "MessageGroupId": group_id(group), "MessageDeduplicationId": "id"}
        assert Sqs(None)._refusal("queue.fifo", entry) is None
        if encoding != "base64" and as_text:
            assert (json.loads(body) if encoding else body).encode() == data
