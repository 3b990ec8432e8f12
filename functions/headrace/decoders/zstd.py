"""Zstandard, with any number of frames."""

import zstandard

from headrace.decoders.compression import Codec
from headrace.model.record import Record


class Zstd:
    name = "zstd"
    splits = False

    def __init__(self) -> None:
        context = zstandard.ZstdDecompressor()
        self._codec = Codec("zstd", context.decompressobj, zstandard.ZstdError, step=256, base64_prefix=b"KLUv/")

    def decode(self, data: bytes, record: Record) -> list[bytes]:
        return [self._codec.decompress(data)]
