"""Text and JSON as producers write them."""

import codecs
from typing import TypeVar

import msgspec

from headrace.model.errors import BadRecord
from headrace.model.limits import TOO_DEEP
from headrace.model.unreadable import compression_of
from headrace.model.values import BOM, check_count

T = TypeVar("T")


def as_utf8(data: bytes) -> bytes:
    """Without a byte order mark. Windows tools write one, and some write UTF-16."""
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.removeprefix(BOM)
    try:
        return data.decode("utf-16").encode()
    except UnicodeError:
        raise BadRecord("the record begins as UTF-16 but is not; have the producer write UTF-8") from None


def refuse_compressed(data: bytes) -> None:
    if name := compression_of(data):
        raise BadRecord(f'the record is compressed; put "{name}" before this step in `decode`')


def read_document(data: bytes, decoder: "msgspec.json.Decoder[T]", mismatch: str) -> T:
    """Parse JSON of a known shape. `mismatch` is the reason for JSON of any other."""
    data = as_utf8(data)
    check_count(data)
    try:
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        raise BadRecord(mismatch, str(error)) from None
    except (msgspec.DecodeError, ValueError) as error:
        refuse_compressed(data)
        fix = 'for one document a line, put "lines" first' if "trailing" in str(error) else "check `decode`"
        raise BadRecord(f"the record is not one valid JSON document; {fix}", str(error)) from None
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
