"""Bytes that travelled as text, as they must through SQS and SNS."""

import binascii

from headrace.decoders.documents import as_utf8
from headrace.model.errors import BadRecord
from headrace.model.record import Record

_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class Base64:
    name = "base64"
    splits = False

    def decode(self, data: bytes, record: Record) -> list[bytes]:
        text = as_utf8(data).translate(_FROM_URL_SAFE, b" \t\r\n")
        try:
            return [binascii.a2b_base64(text + b"=" * (-len(text) % 4), strict_mode=True)]
        except binascii.Error as error:
            raise BadRecord(
                "the record is not base64; Lambda's own encoding of Kinesis and Kafka records needs no step", str(error)
            ) from None
