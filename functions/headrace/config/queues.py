"""How a table names an SQS queue, to read from it or to send to it."""

import re
from collections.abc import Iterator
from typing import Annotated, ClassVar

from msgspec import Meta

from headrace.config.table import Error, Remark, check_one_of
from headrace.config.values import rewritten

QueueUrl = Annotated[
    str,
    Meta(
        pattern=r"^https?://[^/\s@]+/\d{12}/[A-Za-z0-9_-]{1,80}(\.fifo)?\Z",
        description='a queue URL such as "https://sqs.us-east-1.amazonaws.com/123456789012/orders"',
    ),
    rewritten(r"arn:aws(?:-us-gov)?:sqs:([a-z0-9-]+):(\d{12}):(.+)", r"https://sqs.\1.amazonaws.com/\2/\3"),
]
QueueName = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9_-]+(\.fifo)?\Z",
        max_length=80,
        description="a queue name of A-Z, a-z, 0-9, _ and -, ending in .fifo for a FIFO queue",
    ),
]


def region_of_queue(url: str | None) -> str | None:
    match = re.match(r"https://sqs\.([a-z0-9-]+)\.amazonaws\.com", url or "")
    return match[1] if match else None


class NamesQueue:
    """Airflow and Oura have different keys for a queue's URL and Region, and each table keeps its model's."""

    __slots__ = ()
    url_key: ClassVar[str]
    region_key: ClassVar[str]
    queue_name: str | None
    create: bool

    @property
    def written_url(self) -> str | None:
        url: str | None = getattr(self, self.url_key)
        return url

    @property
    def queue(self) -> str:
        return self.queue_name or (self.written_url or "").rpartition("/")[2]

    @property
    def fifo(self) -> bool:
        return self.queue.endswith(".fifo")

    @property
    def queue_region(self) -> str | None:
        """None means the function's own."""
        return getattr(self, self.region_key) or region_of_queue(self.written_url)

    def check_queue(self) -> Iterator[Remark]:
        yield from check_one_of(self, self.url_key, "queue_name")
        if self.create and not self.queue_name and self.written_url:
            yield Error(self.url_key, "names a queue that exists; with create = true, give queue_name")
        if (in_url := region_of_queue(self.written_url)) and in_url != self.queue_region:
            yield Error(self.region_key, f"differs from the Region in {self.url_key}; write {in_url!r}, or remove it")
