import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.model.errors import BadRecord
from headrace.model.record import Verdict
from headrace.model.values import BOM
from tests.function.steps import Decoding, seeded

NUMBERS = [b"123456789012345678901234567890", b"0.10000000000000000000001", b"1.50", b"1E400", b"-0"]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@seeded
@given(
    st.lists(st.tuples(json_values, st.sampled_from(["\n", "\r\n", "\n\n", "\r\n \t\r\n", "\n\ufeff"])), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_messy_lines_equal_clean_ones(rows, encoding, last_is_ended):
    lines = [json.dumps(value, ensure_ascii=False) for value, _ in rows]
    text = "".join(line + end for line, (_, end) in zip(lines, rows, strict=True))
    text = text if last_is_ended else text.removesuffix(rows[-1][1])
    assert Decoding("lines")(text.encode(encoding)) == [line.encode() for line in lines]


def test_a_line_keeps_its_own_spaces_and_bytes():
    assert Decoding("lines")(b"  at main \n\xff\x00\na\rb") == [b"  at main ", b"\xff\x00", b"a\rb"]


@pytest.mark.parametrize(("step", "data"), [("lines", b""), ("lines", BOM + b"\r\n \n"), ("json_array", b" [ ] ")])
def test_nothing_inside_is_acknowledged(step, data):
    assert Decoding(step)(data) == [Verdict.DROPPED]


@seeded
@given(st.lists(json_values, min_size=1), st.sampled_from([None, 2]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_array_elements(values, indent, encoding):
    parts = Decoding("json_array")(json.dumps(values, indent=indent).encode(encoding))
    assert [json.loads(part) for part in parts] == values


def test_array_elements_keep_their_bytes():
    elements = [*NUMBERS, b'{"a": 1,  "a": 2}', b'"\\u00f6"']
    assert Decoding("json_array")(b"[" + b", ".join(elements) + b"]") == elements


@pytest.mark.parametrize(
    ("data", "fix"), [(b'{"card": 4111}', "not a JSON array"), (b"[4111]\n[2]", '"lines"'), (b"[4111,", "valid JSON")]
)
def test_reasons_name_the_step_and_never_quote_the_record(data, fix):
    reason = Decoding("json_array").reason(data)
    assert reason.startswith("json_array: ")
    assert fix in reason
    assert "4111" not in reason


def test_a_bad_part_spoils_no_sibling():
    records = Decoding("gzip", "lines", "json_array").records(gzip.compress(b"[1,2]\noops\n[3]"))
    assert [(record.path, isinstance(record.verdict, BadRecord)) for record in records] == [
        ((0, 0), False),
        ((0, 1), False),
        ((1,), True),
        ((2, 0), False),
    ]
