"""One Avro record as JSON."""

import decimal
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import fastavro

from headrace.decoders.schemas.avro_bounds import Bounds
from headrace.decoders.schemas.decoder import DecoderWithSchema
from headrace.decoders.schemas.framing import Frame, framing_hint
from headrace.decoders.schemas.registry import Definition
from headrace.model.errors import BadRecord
from headrace.model.values import dump_json


class _Schema:
    def __init__(self, text: str | bytes, references: Iterable[str] = ()) -> None:
        named: dict[str, Any] = {}
        try:
            for reference in references:
                fastavro.parse_schema(json.loads(reference), named)
            self.parsed = fastavro.parse_schema(json.loads(text), named)
            self.bounds = Bounds(self.parsed, named)
        except Exception as error:  # fastavro lets through whatever a malformed schema causes
            raise ValueError(f"it is not an Avro schema in JSON ({type(error).__name__}: {error})") from None
        _keep_all_digits([self.parsed, list(named.values())])


class Avro(DecoderWithSchema[_Schema]):
    name = "avro"

    def _from_file(self, path: Path) -> _Schema:
        return _Schema(path.read_bytes())

    def _from_registry(self, definition: Definition) -> _Schema:
        return _Schema(definition.text, definition.references.values())

    def _to_json(self, frame: Frame, schema: _Schema) -> bytes:
        if frame.framing == "confluent" and schema.parsed in ("bytes", {"type": "bytes"}):
            return frame.payload  # Confluent's serializers write this one type without its length
        # Beside a registry, the file is the reader's schema.
        reader = self._file.parsed if self._file and self._file is not schema else None
        stream = io.BytesIO(frame.payload)
        try:
            schema.bounds.check(frame.payload)
            value = fastavro.schemaless_reader(stream, schema.parsed, reader)
        except BadRecord:
            raise
        except Exception as error:  # as above, for malformed data
            detail = f"{type(error).__name__}: {error}"
            raise BadRecord(f"the record does not fit the schema; {framing_hint(frame)}", detail) from None
        if leftover := len(frame.payload) - stream.tell():
            raise BadRecord(f"{leftover} bytes are left over after the record; {framing_hint(frame)}")
        return dump_json(value)


def _keep_all_digits(node: Any) -> None:
    """fastavro rounds a decimal to the declared precision, which not every producer keeps to."""
    if isinstance(node, dict):
        if node.get("logicalType") == "decimal":
            node["precision"] = decimal.MAX_PREC
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _keep_all_digits(child)
