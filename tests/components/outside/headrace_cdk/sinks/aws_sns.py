from headrace_cdk.sinks.base import SinkInfra


class AwsSns(SinkInfra):
    def grant(self, policy):
        policy.allow("sns", "Publish", [self.config.topic_arn])
