"""The message inside an SNS notification."""

from typing import Literal

import msgspec

from headrace.decoders.documents import read_document
from headrace.model.record import Record


class _Envelope(msgspec.Struct, rename="pascal"):
    type: Literal["Notification", "SubscriptionConfirmation", "UnsubscribeConfirmation"]
    message: str


_envelopes = msgspec.json.Decoder(_Envelope)


class Sns:
    name = "sns"
    splits = False

    def decode(self, data: bytes, record: Record) -> list[bytes]:
        mismatch = "the record is not an SNS notification; if the subscription has raw delivery, remove this step"
        envelope = read_document(data, _envelopes, mismatch)
        return [envelope.message.encode()] if envelope.type == "Notification" else []
