"""Finding deployed routes.

Each route exports its outputs as `headrace:<deployment>:<route>:<key>`, so it is found in the user's own stacks too.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from headrace_cdk import names

ROUTE_NAME = "RouteName"
FUNCTION_NAME = "FunctionName"
TABLE_NAME = "TableName"
BUCKET_NAME = "BucketName"
SOURCE_ARN = "SourceArn"
SOURCE_QUEUE_URL = "SourceQueueUrl"
DEAD_LETTER_QUEUE_URL = "DeadLetterQueueUrl"
SINK_QUEUE_URL = "SinkQueueUrl"
"""Followed by `:<sink>`."""

_REQUIRED = {ROUTE_NAME, FUNCTION_NAME, TABLE_NAME, BUCKET_NAME}


@dataclass(frozen=True)
class DeployedRoute:
    deployment: str
    name: str
    stack_id: str
    function_name: str
    table: str
    bucket: str
    source_arn: str | None = None
    """None for self-managed Kafka."""
    source_queue_url: str | None = None
    dead_letter_queue_url: str | None = None
    """Of a source queue that the stack created."""
    outputs: dict[str, str] = field(default_factory=dict, repr=False)

    def sink_queue_url(self, sink: str) -> str | None:
        return self.outputs.get(sink_queue_key(sink))


def sink_queue_key(sink: str) -> str:
    return f"{SINK_QUEUE_URL}:{names.hyphenated(sink)}"


def export_name(deployment: str, route: str, key: str) -> str:
    return f"headrace:{deployment}:{names.hyphenated(route)}:{key}"


def find_routes(cloudformation: Any) -> list[DeployedRoute]:
    """The routes of every deployment in the client's account and Region. Needs cloudformation:ListExports."""
    found: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for page in cloudformation.get_paginator("list_exports").paginate():
        for export in page["Exports"]:
            match export["Name"].split(":", 3):
                case ["headrace", deployment, route, key]:
                    found[deployment, route, export["ExportingStackId"]][key] = export["Value"]
    return [
        DeployedRoute(
            deployment=deployment,
            name=outputs[ROUTE_NAME],
            stack_id=stack_id,
            function_name=outputs[FUNCTION_NAME],
            table=outputs[TABLE_NAME],
            bucket=outputs[BUCKET_NAME],
            source_arn=outputs.get(SOURCE_ARN),
            source_queue_url=outputs.get(SOURCE_QUEUE_URL),
            dead_letter_queue_url=outputs.get(DEAD_LETTER_QUEUE_URL),
            outputs=outputs,
        )
        for (deployment, _, stack_id), outputs in sorted(found.items())
        if outputs.keys() >= _REQUIRED
    ]
