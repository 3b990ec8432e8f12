"""From one source record to its records: unpack, run the decoders in turn, and number what comes out."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from headrace.decoders.base import Decoder, Unwrapped
from headrace.model.errors import BadRecord, HeadraceError, NotNow
from headrace.model.limits import MAX_DECODED_BYTES, MAX_RECORDS_PER_RECORD
from headrace.model.record import Record, SourceRecord, Verdict
from headrace.model.services import Log
from headrace.sources.base import Source


class _OverLimit(HeadraceError):
    """It fails the whole source record, not just the part that was being decoded."""


def unpack(source: Source, entry: SourceRecord) -> list[Record]:
    try:
        return source.unpack(entry) or [Record(entry, None, verdict=Verdict.DROPPED)]
    except BadRecord as error:
        return [Record(entry, None, verdict=error.with_traceback(None))]


def decode(records: list[Record], decoders: Sequence[Decoder], log: Log) -> list[Record]:
    """`records` come from one source record. A part that cannot be decoded spoils none of its siblings."""
    entry = records[0].source
    try:
        for decoder in decoders:
            records = _step(records, decoder)
    except _OverLimit as error:
        return [Record(entry, None, verdict=BadRecord(str(error)))]
    except NotNow as error:
        log.warning("Records stay in the source", extra={"cause": str(error), "lane": entry.lane.name})
        return [Record(entry, None, verdict=Verdict.BLOCKED)]
    return records or [Record(entry, None, verdict=Verdict.DROPPED)]


def number(records: Sequence[Record], after: Record | None) -> None:
    previous = after
    for record in records:
        record.index = previous.index + 1 if previous and same_position(previous.source, record.source) else 0
        previous = record


def mark_last(records: Sequence[Record]) -> None:
    following = None
    for record in reversed(records):
        record.last = following is None or not same_position(following.source, record.source)
        following = record


def same_position(one: SourceRecord, other: SourceRecord) -> bool:
    """Entries that Lambda itself unpacked from an aggregate share a sequence number."""
    return one.sequence == other.sequence and one.lane == other.lane


def _step(records: list[Record], decoder: Decoder) -> list[Record]:
    decoded: list[Record] = []
    size = 0
    for record in records:
        start = len(decoded)
        try:
            for part in _parts(record, decoder):
                decoded.append(part)
                size += len(part.data or b"")
                if size > MAX_DECODED_BYTES:
                    raise _OverLimit(
                        f"{decoder.name}: the record decodes to more than {MAX_DECODED_BYTES >> 20} MiB; "
                        "have the producer write smaller records"
                    )
                if len(decoded) > MAX_RECORDS_PER_RECORD:
                    raise _OverLimit(
                        f"{decoder.name}: the record holds more than {MAX_RECORDS_PER_RECORD} records; "
                        "have the producer write fewer at a time"
                    )
        except BadRecord as error:
            decoded[start:] = [replace(record, verdict=BadRecord(f"{decoder.name}: {error.reason}", error.detail))]
    return decoded


def _parts(record: Record, decoder: Decoder) -> Iterator[Record]:
    if record.verdict is not None or record.data is None:
        yield record
        return
    for at, part in enumerate(decoder.decode(record.data, record)):
        path = (*record.path, at) if decoder.splits else record.path
        if isinstance(part, Unwrapped):
            headers = [*(header for header in record.headers if header[0] not in part.attributes), *part.headers]
            attributes = {**(record.attributes or {}), **part.attributes}
            yield replace(record, data=part.data, changed=True, path=path, headers=headers, attributes=attributes)
        else:
            yield replace(record, data=part, changed=True, path=path)
