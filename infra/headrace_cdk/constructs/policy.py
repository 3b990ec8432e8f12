"""A role's policy, written statement by statement."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from aws_cdk import Stack
from aws_cdk import aws_iam as iam

from headrace_cdk.arns import ends_like_secret_arn
from headrace_cdk.constructs import nag


class Policy:
    """The CDK's `grant` methods are wider than a route needs, so the actions are named here."""

    def __init__(self, role: iam.Role) -> None:
        self.role = role
        self.stack = Stack.of(role)

    def allow(
        self,
        service: str,
        actions: str,
        resources: Sequence[str],
        *,
        wildcard: str | None = None,
        conditions: Mapping[str, Any] | None = None,
    ) -> None:
        """`actions` are separated by spaces. `wildcard` says why the resources hold one."""
        named = [f"{service}:{action}" for action in actions.split()]
        self.role.add_to_policy(iam.PolicyStatement(actions=named, resources=resources, conditions=conditions))
        if wildcard:
            for resource in resources:
                nag.accept_wildcard(self.role, resource, wildcard)

    def arn(self, service: str, resource: str, *, account: str | None = None, region: str | None = None) -> str:
        """In the stack's own account and Region, unless they are given."""
        return self.stack.format_arn(service=service, resource=resource, account=account, region=region)

    def objects(self, bucket: str, prefix: str = "") -> str:
        return self.arn("s3", f"{bucket}/{literal(prefix)}*", account="", region="")

    def secret_arn(self, secret: str) -> str:
        """Partial, for a secret given by name."""
        return secret if secret.startswith("arn:") else self.arn("secretsmanager", f"secret:{secret}")

    def allow_secret(self, secret: str) -> None:
        complete = secret.startswith("arn:") and ends_like_secret_arn(secret)
        self.allow("secretsmanager", "GetSecretValue", [secret if complete else f"{self.secret_arn(secret)}-??????"])


def literal(text: str) -> str:
    """The user's text, with nothing that IAM would read as a wildcard or a variable."""
    return re.sub(r"[*?$]", r"${\g<0>}", text)
