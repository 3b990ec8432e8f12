"""A bucket that a route writes to."""

from typing import TYPE_CHECKING, Any

from headrace.sinks.aws_s3.config import AwsS3Sink
from headrace_cli.local.aws import REGION
from headrace_cli.sinks.base import CliSink

if TYPE_CHECKING:
    from headrace_cli.local.resources import Servers
    from headrace_cli.operations.doctor.findings import Visit


class AwsS3(CliSink[AwsS3Sink]):
    def diagnose(self, visit: "Visit") -> None:
        sink = self.config
        with visit.checking(f"sink {sink.name}", f"the bucket {sink.bucket} does not exist", created=sink.create):
            visit.account("s3", sink.region).head_bucket(Bucket=sink.bucket)
            visit.ok(f"the bucket {sink.bucket} exists")

    def create_locally(self, servers: "Servers") -> dict[str, Any]:
        servers.emulator.create_bucket(self.config.bucket)
        return {"region": REGION}
