"""The metrics of one route, by name alone, so that a dashboard in another stack needs no reference to it."""

from dataclasses import dataclass

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch

from headrace.model import counters
from headrace.route import Route


@dataclass(frozen=True)
class RouteMetrics:
    route: Route
    function_name: str
    source_queue_name: str | None

    def counter(self, name: str, statistic: str = "Sum") -> cloudwatch.Metric:
        return _metric(counters.NAMESPACE, name, {"service": counters.SERVICE, "route": self.route.name}, statistic)

    def function(self, name: str, statistic: str = "Sum") -> cloudwatch.Metric:
        return _metric("AWS/Lambda", name, {"FunctionName": self.function_name}, statistic)

    def logs(self, name: str) -> cloudwatch.Metric:
        return _metric("AWS/Logs", name, {"LogGroupName": f"/aws/lambda/{self.function_name}"}, "Sum")

    def mapping(self, name: str, mapping_id: str, statistic: str = "Sum") -> cloudwatch.Metric:
        return _metric("AWS/Lambda", name, {"EventSourceMappingUUID": mapping_id}, statistic)

    def stream(self, name: str, stream_name: str) -> cloudwatch.Metric:
        return _metric("AWS/Kinesis", name, {"StreamName": stream_name}, "Sum")

    def queue(self, name: str, queue_name: str) -> cloudwatch.Metric:
        return _metric("AWS/SQS", name, {"QueueName": queue_name}, "Maximum")


def _metric(namespace: str, name: str, dimensions: dict[str, str], statistic: str) -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=namespace,
        metric_name=name,
        dimensions_map=dimensions,
        statistic=statistic,
        period=Duration.minutes(1),
    )
