from headrace_cli.sinks.base import CliSink


class AwsSns(CliSink):
    def diagnose(self, visit):
        visit.account("sns").get_topic_attributes(TopicArn=self.config.topic_arn)
        visit.ok("the topic exists")

    def create_locally(self, servers):
        name = self.config.topic_arn.rpartition(":")[2]
        topic = servers.emulator.client("sns").create_topic(Name=name, Attributes={"FifoTopic": "true"})
        return {"topic_arn": topic["TopicArn"]}
