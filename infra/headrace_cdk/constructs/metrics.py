"""The metrics of one route, by name alone, so that a dashboard in another stack needs no reference to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from headrace.model import counters
from headrace.route import Route
from headrace_cdk.lazy_cdk import cdk

Metric: TypeAlias = "cdk.aws_cloudwatch.Metric"
Graph: TypeAlias = tuple[str, Metric]
"""A graph's title, and the route's line in it."""


@dataclass(frozen=True)
class RouteMetrics:
    route: Route
    function_name: str

    def counter(self, name: str, statistic: str = "Sum") -> Metric:
        return metric(counters.NAMESPACE, name, {"service": counters.SERVICE, "route": self.route.name}, statistic)

    def function(self, name: str, statistic: str = "Sum") -> Metric:
        return metric("AWS/Lambda", name, {"FunctionName": self.function_name}, statistic)

    def logs(self, name: str) -> Metric:
        return metric("AWS/Logs", name, {"LogGroupName": f"/aws/lambda/{self.function_name}"})


def queue_metric(name: str, queue_name: str) -> Metric:
    return metric("AWS/SQS", name, {"QueueName": queue_name}, "Maximum")


def metric(namespace: str, name: str, dimensions: dict[str, str], statistic: str = "Sum") -> Metric:
    return cdk.aws_cloudwatch.Metric(
        namespace=namespace,
        metric_name=name,
        dimensions_map=dimensions,
        statistic=statistic,
        period=cdk.Duration.minutes(1),
    )
