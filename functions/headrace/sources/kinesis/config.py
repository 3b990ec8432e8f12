from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from headrace.config.table import Error, Needs, Remark, check_one_of
from headrace.config.values import Region
from headrace.sources.config import SourceConfig, StartingPosition, check_start

StreamName = Annotated[
    str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,128}\Z", description="a stream name of A-Z, a-z, 0-9, _, . and -")
]
StreamArn = Annotated[
    str,
    Meta(
        pattern=r"^arn:[a-z-]+:kinesis:[a-z0-9-]+:\d{12}:stream/[A-Za-z0-9_.-]+\Z",
        description='a stream ARN such as "arn:aws:kinesis:us-east-1:123456789012:stream/orders"',
    ),
]


class KinesisSource(SourceConfig, frozen=True, kw_only=True, tag="Kinesis"):
    """Reads a Kinesis data stream."""

    rank: ClassVar[int] = 1

    stream_name: StreamName | None = None
    """The name of the stream. Give either this or `stream_arn`."""
    stream_arn: StreamArn | None = None
    """The ARN of the stream."""
    region_name: Region | None = None
    """The stream's Region. The default is the Region that the route is deployed in."""
    shard_iterator_type: StartingPosition = "TRIM_HORIZON"
    """Where a new route starts to read: at the oldest record (`TRIM_HORIZON`), at `timestamp` (`AT_TIMESTAMP`), or
    after the newest record (`LATEST`). `LATEST` can skip records while the mapping is created or updated."""
    timestamp: datetime | None = None
    """The time at which `AT_TIMESTAMP` starts."""
    create: bool = False
    """Whether deploying the route creates the stream. Otherwise the stream must exist, and is never changed."""

    @property
    def stream(self) -> str:
        return self.stream_name or (self.stream_arn or "").rpartition("/")[2]

    @property
    def needs(self) -> Needs:
        return Needs()

    @property
    def ordered(self) -> bool:
        return True

    @classmethod
    def respell(cls, written: dict[str, Any]) -> dict[str, Any]:
        if str(written.get("stream_name")).strip().startswith("arn:") and "stream_arn" not in written:
            return {"stream_arn" if key == "stream_name" else key: value for key, value in written.items()}
        return written

    def check(self) -> Iterator[Remark]:
        yield from check_one_of(self, "stream_name", "stream_arn")
        yield from check_start("shard_iterator_type", self.shard_iterator_type, self.timestamp)
        if self.create and self.stream_arn:
            yield Error("stream_arn", "names a stream that exists; with create = true, give stream_name")
