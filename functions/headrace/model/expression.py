"""JMESPath over `{data, key, headers}`."""

import base64
from collections.abc import Callable
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions

from headrace.model import counters
from headrace.model.errors import BadRecord
from headrace.model.field_probe import FAILURES, FieldProbe, is_true
from headrace.model.record import Record
from headrace.model.unreadable import why_unreadable
from headrace.model.values import read_text, read_value

NEEDS_A_FIELD = "needs a field of `data`"
_ROOTS = ("data", "key", "headers")
_SEE_THE_DOCUMENT = {"and_expression", "or_expression", "not_expression", "comparator", "function_expression"}
_SEE_THE_DOCUMENT |= {"multi_select_dict", "multi_select_list", "key_val_pair"}


class Expression:
    def __init__(self, text: str, key: str, count: Callable[[str, int], None] = lambda name, value: None) -> None:
        self._compiled = jmespath.compile(text)
        self._key = key
        self._count = count

    def evaluate(self, record: Record) -> Any:
        document = _document(record)
        if _has_no_fields(record, document):
            probe = FieldProbe(document)
            needs_field = probe.truth_in_order(self._compiled.parsed) is None
            # Bytes are null, which must not take their place in a result.
            if probe.saw_data and (needs_field or document["data"] is None):
                self._refuse_unreadable(record, document)
        return self._search(document)

    def holds(self, record: Record) -> bool:
        document = _document(record)
        needs_field = False
        if _has_no_fields(record, document):
            probe = FieldProbe(document)
            if needs_field := probe.truth(self._compiled.parsed) is None and probe.saw_data:
                self._refuse_unreadable(record, document)
        holds = is_true(self._search(document))
        if needs_field and not holds and not record.counted_as_text:
            record.counted_as_text = True
            self._count(counters.NOT_JSON, 1)
        return holds

    def _search(self, document: dict[str, Any]) -> Any:
        try:
            return self._compiled.search(document)
        except FAILURES as error:
            raise BadRecord(f"{self._key} failed on this record ({type(error).__name__})", str(error)) from None

    def _refuse_unreadable(self, record: Record, document: dict[str, Any]) -> None:
        if found := why_unreadable(record.data or b"", document["data"]):
            cause, detail = found
            raise BadRecord(f"{self._key} {NEEDS_A_FIELD}, but the record {cause}", detail)


def _document(record: Record) -> dict[str, Any]:
    return {
        "data": read_value(record.data),
        "key": _text(record.key),
        "headers": {name: _text(value) for name, value in record.headers},
    }


def _has_no_fields(record: Record, document: dict[str, Any]) -> bool:
    """Text or bytes, as opposed to JSON's own null and a tombstone."""
    data = document["data"]
    return isinstance(data, str) or (data is None and read_text(record.data or b"") is None)


def _text(value: bytes | None) -> str | None:
    """Binary keys and headers appear as base64, so that they still tell groups apart."""
    text = read_text(value)
    return base64.b64encode(value).decode() if text is None and value is not None else text


def syntax_problem(text: str) -> str | None:
    """Why the expression cannot work on any record. A slip here would otherwise drop every record in silence."""
    try:
        return _problem(jmespath.compile(text).parsed, at_root=True)
    except (JMESPathError, RecursionError) as error:
        place = getattr(error, "lex_position", getattr(error, "lexer_position", None))
        near = "" if place is None else f" at character {place + 1}"
        return f"is not valid JMESPath{near}; write it like data.status == 'paid' && data.total > `100`"


def _problem(node: Any, *, at_root: bool) -> str | None:
    if not isinstance(node, dict):
        return None
    kind, name = node["type"], node.get("value")
    if kind == "field" and at_root and name not in _ROOTS:
        return (
            f"{name!r} is not one of data, key and headers; write data.{name} for a field, "
            f"'{name}' in single quotes for text, or `true` and `100` in backticks for other values"
        )
    if kind == "subexpression" and node["children"][0]["type"] == "not_expression":
        return "`!` binds before the dot, so that this is always null; write it like !(data.deleted)"
    if kind == "function_expression" and (problem := _call_problem(str(name), len(node["children"]))):
        return problem
    for index, child in enumerate(node["children"]):
        sees_root = at_root and kind != "expref" and (index == 0 or kind in _SEE_THE_DOCUMENT)
        if problem := _problem(child, at_root=sees_root):
            return problem
    return None


def _call_problem(name: str, arguments: int) -> str | None:
    if name not in Functions.FUNCTION_TABLE:
        return f"JMESPath has no function {name}(); use one of its own, or a Python filter"
    signature = Functions.FUNCTION_TABLE[name]["signature"]
    if arguments < len(signature) or (arguments > len(signature) and not signature[-1].get("variadic")):
        return f"{name}() takes {len(signature)} arguments, not {arguments}"
    return None
