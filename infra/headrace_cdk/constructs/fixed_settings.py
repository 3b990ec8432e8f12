"""Refusing a deployment that changes what Lambda cannot update in a mapping.

CloudFormation would change the role and the code, then make the new mapping before it deletes the old one, which
Lambda refuses, and then roll back. Synth cannot see what is deployed, but the CDK's CLI keeps a parameter's previous
value, so a rule can compare the two before anything changes.
"""

from __future__ import annotations

from collections.abc import Sequence

from headrace.model.identity import digest
from headrace_cdk.lazy_cdk import Construct, cdk


def refuse_changes(scope: Construct, reader: str, fixed: Sequence[object], keys: str, *, advice: str = "") -> None:
    """`fixed` has the values that must stay, and `keys` names them for the user.

    `reader` is the stream or group. A mapping of another can stand beside the old one, so it has its own parameter.
    """
    stack = cdk.Stack.of(scope)
    if stack.nested:  # which keeps no parameter
        return
    name, value = f"Mapping{digest(f'{scope.node.path} {reader}')[:8]}", digest(repr(fixed))[:8]
    deployed = cdk.CfnParameter(
        scope, "FixedSettings", default=value, description="A digest of what Lambda cannot update in a mapping"
    )
    deployed.override_logical_id(name)
    cdk.CfnRule(scope, "FixedSettingsStay").add_assertion(
        cdk.Fn.condition_equals(deployed.value_as_string, value),
        f"Lambda cannot change {keys} in a mapping. Delete the route's mappings with aws lambda "
        "delete-event-source-mapping, wait until they are gone, and deploy with "
        f"--parameters {stack.stack_name}:{name}={value}{advice}",
    )
