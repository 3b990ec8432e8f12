"""JMESPath over `{data, key, headers}`."""

import base64
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from headrace.model.errors import BadRecord
from headrace.model.record import Record
from headrace.model.values import read_text, read_value


class Expression:
    def __init__(self, text: str, key: str) -> None:
        self._compiled = jmespath.compile(text)
        self._key = key

    def evaluate(self, record: Record) -> Any:
        document = {
            "data": read_value(record.data),
            "key": _text(record.key),
            "headers": {name: _text(value) for name, value in record.headers},
        }
        try:
            return self._compiled.search(document)
        except (JMESPathError, TypeError, ValueError, ArithmeticError) as error:
            raise BadRecord(f"{self._key} failed on this record ({type(error).__name__})", str(error)) from None

    def holds(self, record: Record) -> bool:
        """JMESPath's truth, in which 0 is true and only null, false and empty values are not."""
        result = self.evaluate(record)
        return bool(result) or (result == 0 and result is not False)


def _text(value: bytes | None) -> str | None:
    """Binary keys and headers appear as base64, so that they still tell groups apart."""
    text = read_text(value)
    return base64.b64encode(value).decode() if text is None and value is not None else text
