from headrace.model.errors import or_not_now
from headrace.model.outcome import CallLimits, Parcel
from headrace.sinks.base import IdempotentSink


class AwsSns(IdempotentSink):
    limits = CallLimits(parcels=1, size=0, per_group=1)

    def __init__(self, config, scope, source, services):
        self.scope, self._topic, self._aws = scope, config.topic_arn, services.aws

    def prepare(self, record):
        ids = {
            "MessageGroupId": "all",
            "MessageDeduplicationId": self.scope.record_id(record.source.lane, record.position),
        }
        attributes = {"key": {"DataType": "Binary", "BinaryValue": record.key}} if record.key else {}
        return Parcel(record, "all", {"Message": record.data.decode(), "MessageAttributes": attributes, **ids}, 0)

    def send(self, parcels, deadline):
        with or_not_now("the topic took no message"):
            self._aws("sns").publish(TopicArn=self._topic, **parcels[0].content)
        return [None]
