"""The settings of a route's event source mappings.

CloudFormation and Lambda's API spell them alike, so they can be compared with a live mapping key by key. What is
left out matters as much: `FilterCriteria` deletes messages, enhanced fan-out drops records of KPL aggregates, and a
`DestinationConfig` on Kafka caps the retries at ten.
"""

from typing import Any

from headrace.route import Route, defaults
from headrace_cdk.sources import source_infra


def mapping_settings(route: Route) -> list[dict[str, Any]]:
    """One entry for each mapping."""
    batching: dict[str, Any] = {"BatchSize": defaults.batch_size(route)}
    if (window := defaults.batch_window_seconds(route)) is not None:
        batching["MaximumBatchingWindowInSeconds"] = window
    return [batching | settings for settings in source_infra(route).mapping_settings()]
