"""Between a record's bytes and Python values, without changing a number."""

import json
import math
from decimal import Decimal
from typing import Any

import msgspec

from headrace.model.errors import BadRecord
from headrace.model.limits import MAX_NESTING

BOM = b"\xef\xbb\xbf"
_DIGITS_THAT_A_FLOAT_KEEPS = 15
_TOO_DEEP = f"the value is nested more than {MAX_NESTING} levels deep; flatten it, or send it as a string"


def exact_number(text: str) -> float | Decimal:
    """A float where that loses nothing, else a Decimal."""
    number = float(text)
    if len(text) <= _DIGITS_THAT_A_FLOAT_KEEPS and "e" not in text and "E" not in text:
        return number
    try:
        exact = Decimal(text)
    except ArithmeticError:
        raise ValueError("the exponent is out of range") from None
    return number if Decimal(repr(number)) == exact else exact


def _refuse_constant(_name: str) -> None:
    raise ValueError("NaN and Infinity are not JSON")


_decoder = msgspec.json.Decoder(float_hook=exact_number)
_encoder = msgspec.json.Encoder(decimal_format="number")


def parse_json(data: bytes) -> Any:
    """Parse JSON, with or without a BOM. Raises ValueError if it is not JSON, and BadRecord if it is too deep."""
    data = data.removeprefix(BOM)
    try:
        try:
            value = _decoder.decode(data)
        except msgspec.DecodeError:
            if b"\\ud" not in data and b"\\uD" not in data:
                raise ValueError("not JSON") from None
            # JSON's grammar allows half a surrogate pair, which only the standard library reads.
            value = json.loads(data.decode(), parse_float=exact_number, parse_constant=_refuse_constant)
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    if data.count(b"[") + data.count(b"{") > MAX_NESTING:
        _check(value, 1)
    return value


def read_value(data: bytes | None) -> Any:
    """The record as JSON, else as text, else None."""
    if data is None:
        return None
    try:
        return parse_json(data)
    except ValueError:
        return read_text(data.removeprefix(BOM))


def read_text(data: bytes | None) -> str | None:
    """The text, or None for bytes that are not UTF-8."""
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return None


def dump_json(value: Any) -> bytes:
    """Compact JSON. What JSON cannot hold is a BadRecord, never a null or a rounded number."""
    _check(value, 1)
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        raise BadRecord("the value holds a lone surrogate, which is not valid text; remove or replace it") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise BadRecord("the value cannot be written as JSON; use plain JSON types", str(error)) from None


def result_bytes(value: Any) -> tuple[bytes, bool]:
    """The bytes of a function's or an expression's result, and whether they are JSON. Text stays text."""
    if isinstance(value, bytes | bytearray):
        return bytes(value), False
    if isinstance(value, str):
        try:
            return value.encode(), False
        except UnicodeEncodeError:
            raise BadRecord("the text holds a lone surrogate; remove or replace it") from None
    return dump_json(value), True


def _check(value: Any, depth: int) -> None:
    if isinstance(value, dict | list | tuple | set | frozenset):
        if depth > MAX_NESTING:
            raise BadRecord(_TOO_DEEP)
        for child in value.values() if isinstance(value, dict) else value:
            if type(child) is not str:
                _check(child, depth + 1)
    elif (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, Decimal) and not value.is_finite()
    ):
        raise BadRecord("the value holds NaN or infinity, which JSON cannot carry; use null or a string")
    elif hasattr(value, "__dataclass_fields__"):
        _check([getattr(value, name) for name in value.__dataclass_fields__], depth)
