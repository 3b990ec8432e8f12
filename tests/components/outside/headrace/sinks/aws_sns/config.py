from headrace.config.table import Error, Needs
from headrace.sinks.config import SinkConfig


class AwsSnsSink(SinkConfig, frozen=True, kw_only=True, tag="AwsSns"):
    """Publishes each record to a FIFO topic."""

    topic_arn: str
    """The topic's ARN."""

    @property
    def needs(self):
        return Needs(services=("sns",))

    def check(self):
        if not self.topic_arn.endswith(".fifo"):
            yield Error("topic_arn", "names a standard topic, which repeats records; use a FIFO topic")
