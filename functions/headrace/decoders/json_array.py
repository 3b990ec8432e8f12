"""One record for each element of a JSON array, byte for byte."""

from collections.abc import Iterable

import msgspec

from headrace.decoders.documents import read_document
from headrace.model.record import Record

_arrays = msgspec.json.Decoder(list[msgspec.Raw])


class JsonArray:
    name = "json_array"
    splits = True

    def decode(self, data: bytes, record: Record) -> Iterable[bytes]:
        mismatch = "the record is not a JSON array; have the producer always send one, or remove this step"
        return map(bytes, read_document(data, _arrays, mismatch))
