"""Reasons for what cdk-nag's AwsSolutions pack would report, so that an app that runs it stays green."""

from __future__ import annotations

from typing import Any

from headrace_cdk.lazy_cdk import Construct, cdk


def accept(construct: Construct, rule: str, reason: str) -> None:
    # Validations.acknowledge refuses the "::" that cdk-nag's own ids hold when they name a resource.
    construct.node.add_metadata(cdk.Validations.ACKNOWLEDGED_RULES_METADATA_KEY, {f"AwsSolutions-{rule}": reason})


def accept_wildcard(construct: Construct, resource: str, reason: str) -> None:
    accept(construct, f"IAM5[Resource::{_as_reported(cdk.Stack.of(construct).resolve(resource))}]", reason)


def _as_reported(value: Any) -> str:
    match value:
        case {"Fn::Join": [separator, list(parts)]}:
            return str(separator).join(map(_as_reported, parts))
        case {"Fn::GetAtt": [resource, attribute]}:
            return f"<{resource}.{attribute}>"
        case {"Ref": name}:
            return f"<{name}>"
        case {"Fn::ImportValue": name}:
            return _as_reported(name)
    return str(value).replace("${", "<").replace("}", ">")
