"""Records made to exhaust the function end as dead letters, in bounded memory."""

import gzip
import json
import tracemalloc

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from headrace.model.errors import BadRecord
from headrace.model.limits import MAX_DECODED_BYTES, MAX_RECORDS_PER_RECORD, MAX_TYPED_BYTES, MAX_VALUES
from headrace.model.record import Verdict
from tests.function.decoders.avro_samples import TREE, record_of, write
from tests.function.decoders.envelopes import change, log_delivery, notification, s3_notification
from tests.function.steps import Decoding, seeded

MIB = 1024 * 1024
SCHEMAS = {
    "nulls.avsc": json.dumps({"type": "array", "items": "null"}),
    "empties.avsc": json.dumps({"type": "array", "items": record_of("Empty", nothing="null")}),
    "list.avsc": json.dumps(record_of("Node", next=["null", "Node"])),
    "decimal.avsc": json.dumps({"type": "bytes", "logicalType": "decimal", "precision": 4}),
    "tree.avsc": json.dumps(TREE),
    "wide.proto": 'syntax = "proto3"; message Wide { repeated Wide children = 1; map<string, Wide> named = 2; '
    + "".join(f"int32 f{number} = {number}; " for number in range(3, 200))
    + "}",
}


@pytest.fixture(scope="module")
def decoding(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schemas")
    for name, text in SCHEMAS.items():
        (folder / name).write_text(text)

    def build(step, **keys):
        if step in SCHEMAS:
            step = {"type": "avro" if step.endswith("avsc") else "protobuf", "schema": step, **keys}
        return Decoding(step, folder=folder)

    return build


def nested_messages(depth):
    data = b""
    for _ in range(depth):
        size = len(data)
        data = b"\x0a" + bytes([size & 0x7F | 0x80, size >> 7]) + data
    return data


def zstd_frame_of(size):
    """One frame of run-length blocks, four bytes for each 128 KiB."""
    return bytes.fromhex("28b52ffd 00 38") + bytes.fromhex("020010 00") * (size >> 17) + bytes.fromhex("010000")


BOMBS = {
    "gzip of 4 GiB": ("gzip", lambda: gzip.compress(bytes(4 * MIB)) * 1024, "grows past"),
    "zstd of 64 GiB": ("zstd", lambda: zstd_frame_of(2**36), "grows past"),
    "logs of 4 GiB": ("cloudwatch_logs", lambda: gzip.compress(bytes(4 * MIB)) * 1024, "grows past"),
    "array of 15 million": ("json_array", lambda: b"[" + b"0," * 15 * MIB + b"0]", "values"),
    "deep array": ("json_array", lambda: b"[" * MIB, "nested"),
    "deep detail": ("eventbridge", lambda: b'{"detail":' + b"[" * MIB, "nested"),
    "deep image": ("dynamodb", lambda: b'{"dynamodb":{"Keys":{"a":' + b'{"L":[' * 300 + b"]}" * 300 + b"}}}", "nested"),
    "large change": ("dynamodb", lambda: bytes(MAX_TYPED_BYTES + 1), "above"),
    "2**60 nulls": ("nulls.avsc", lambda: write("long", 2**60) + b"\0", "values"),
    "2**60 empty records": ("empties.avsc", lambda: write("long", 2**60) + b"\0", "values"),
    "linked list": ("list.avsc", lambda: b"\x02" * MIB + b"\0", "nested"),
    "long decimal": ("decimal.avsc", lambda: write("bytes", b"\x7f" * MIB), "decimal"),
    "defaults of empty messages": ("wide.proto", lambda: b"\x0a\x00" * 50_000, "values"),
    "deep message": ("wide.proto", lambda: nested_messages(2000), "does not fit"),
    "large message": ("wide.proto", lambda: bytes(MAX_TYPED_BYTES + 1), "above"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_bombs(decoding, name):
    step, make, cause = BOMBS[name]
    decode, data = decoding(step), make()
    tracemalloc.start()
    try:
        reason = decode.reason(data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cause in reason
    assert peak < 2 * MAX_DECODED_BYTES


def test_many_small_blocks_add_up(decoding):
    assert "values" in decoding("nulls.avsc").reason(write("long", MAX_VALUES // 2) * 1000 + b"\0")


def test_the_size_limit_is_exact():
    assert Decoding("zstd")(zstandard.compress(bytes(MAX_DECODED_BYTES))) == [bytes(MAX_DECODED_BYTES)]
    assert "grows past" in Decoding("zstd").reason(zstandard.compress(bytes(MAX_DECODED_BYTES + 1)))


def test_the_record_limit_is_exact():
    assert len(Decoding("lines")(b"1\n" * MAX_RECORDS_PER_RECORD)) == MAX_RECORDS_PER_RECORD
    assert "more than" in Decoding("lines").reason(b"1\n" * (MAX_RECORDS_PER_RECORD + 1))


def test_endless_empty_members():
    assert "parts" in Decoding("gzip").reason(gzip.compress(b"") * (MAX_RECORDS_PER_RECORD + 1))


def test_blank_lines_are_no_records():
    assert Decoding("lines")(b" \r\n" * 5 * MIB + b"1") == [b"1"]


TREE_RECORD = write(TREE, {"n": 1, "x": 1.5, "flag": True, "kind": "A", "tags": {"a": "b"}, "children": []})
SAMPLES = [
    ("base64", {}, b"aGVsbG8="),
    ("gzip", {}, gzip.compress(b"hello", mtime=0) * 2),
    ("zstd", {}, zstandard.compress(b"hello") * 2),
    ("lines", {}, "a\r\nb".encode("utf-16")),
    ("json_array", {}, b'[1, "\\u00f6", {"a": null}]'),
    ("sns", {}, notification("ö")),
    ("s3_event", {}, s3_notification("a+%C3%B6")),
    ("cloudwatch_logs", {}, gzip.decompress(log_delivery("a")) * 2),
    ("dynamodb", {}, change({"a": {"L": [{"N": "1.5e3"}, {"B": "WVE9PQ=="}]}}, tableName="t")),
    ("tree.avsc", {}, TREE_RECORD),
    ("tree.avsc", {"framing": "glue"}, b"\x03\x00" + bytes(16) + TREE_RECORD),
    ("wide.proto", {"framing": "confluent"}, bytes.fromhex("00 00000001 0200 0a021801 12050a01611200")),
]


@pytest.mark.parametrize(("step", "keys", "sample"), SAMPLES, ids=[step for step, _, _ in SAMPLES])
def test_damaged_records_raise_nothing_else(decoding, step, keys, sample):
    decode = decoding(step, **keys)
    assert all(isinstance(part, bytes) for part in decode(sample))

    @seeded
    @given(st.randoms(use_true_random=True))
    def damage(random):
        for _ in range(20):
            at = random.randrange(len(sample))
            patch = random.choice([random.randbytes(random.randrange(3)), b"\xff" * 9, b"\\ud800", b"1e999", b"null"])
            for part in decode(sample[:at] + patch + sample[at + random.randrange(4) :]):
                assert isinstance(part, bytes | BadRecord) or part is Verdict.DROPPED

    damage()
