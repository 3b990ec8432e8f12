"""Why a record that is not JSON may hold fields all the same. Plain text holds none."""

import codecs
import re

from headrace.model.values import json_error, read_text, read_value

_PACKED = {b"\x1f\x8b": "gzip", b"H4sI": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"KLUv/": "zstd"}
_UTF_16 = re.compile(rb"(?:[^\0]\0){4}|(?:\0[^\0]){4}")
_REGISTRY_HEADER = re.compile(rb"\0\0...|\x03[\0\x05].{16}", re.DOTALL)
"""Confluent's, and Glue's."""
# Log lines begin with a bracket too, so an array counts only with the start of an element.
_BEGINS_AS_JSON = re.compile(r'[\s\ufeff\u200b]*+(?:\{|\[[\s\[]*+(?:[{"]|-?\d[\d.]*+\s*+,))')
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
"""Without white space, and the escape that colours a log line."""


def compression_of(data: bytes) -> str | None:
    """The decoder that the data calls for, whether it is raw or in base64."""
    return next((name for magic, name in _PACKED.items() if data.startswith(magic)), None)


def why_unreadable(data: bytes, value: str | None) -> tuple[str, str] | None:
    """The cause with its fix, and the parser's message. `value` is what `read_value` made of the data."""
    if name := compression_of(data):
        return f'is compressed; add "{name}" to `decode`', ""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or _UTF_16.match(data):
        return "looks like UTF-16; have the producer write UTF-8", ""
    if _REGISTRY_HEADER.match(data):
        return (
            "is binary, and begins like a schema registry's header; add an avro or protobuf decoder with its "
            "`framing`, or for JSON a Python filter that cuts the header off"
        ), ""
    if value is None:
        return "is binary, or text that is not UTF-8; add its decoder, or have the producer write UTF-8", ""
    if _BEGINS_AS_JSON.match(value):
        return _why_not_parsed(data, value)
    if _CONTROL.search(read_text(data) or ""):
        return "is binary; add its decoder, or a Python filter that reads it", ""
    return None


def _why_not_parsed(data: bytes, value: str) -> tuple[str, str] | None:
    error = json_error(data)
    if error is None:
        in_a_string = "is JSON inside a JSON string; put a Map of `data` first, which takes it out", ""
        return in_a_string if isinstance(read_value(value.encode(errors="replace")), dict | list) else None
    if error.msg == "Extra data" and _BEGINS_AS_JSON.match(error.doc, error.pos):
        return (
            'holds several JSON values; add "lines" to `decode` if each has a line, or have the producer send one',
            str(error),
        )
    return "begins as JSON and does not parse; mend the producer, or the record in a Python filter", str(error)
