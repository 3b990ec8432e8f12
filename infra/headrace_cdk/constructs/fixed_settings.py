"""Refusing a deployment that changes what Lambda cannot update in a mapping.

CloudFormation would change the role and the code, then make the new mapping before it deletes the old one, which
Lambda refuses, and then roll back. Synth cannot see what is deployed, but the CDK's CLI keeps a parameter's previous
value, so a rule can compare the two before anything changes.
"""

from aws_cdk import CfnParameter, CfnRule, Fn, Stack, Token
from constructs import Construct

from headrace.model.identity import digest
from headrace.route.model import KafkaSource, KinesisSource


def refuse_changes(scope: Construct, source: KafkaSource | KinesisSource, cluster_arn: str | None) -> None:
    stack = Stack.of(scope)
    if stack.nested or Token.is_unresolved(cluster_arn):
        return  # A nested stack keeps no parameter, and a rule reads no attribute of a resource.
    fixed: list[object] = [source.timestamp and int(source.timestamp.timestamp())]
    # A mapping of another stream or group can stand beside the old one, so it gets a parameter of its own.
    if isinstance(source, KinesisSource):
        reader, keys = source.stream, "shard_iterator_type or timestamp"
        fixed += [source.shard_iterator_type]
    else:
        reader, keys = source.group_id or "", "the cluster, the starting position or a group's topic"
        brokers = sorted(set(source.bootstrap_servers))
        fixed += [source.starting_position, cluster_arn, brokers, source.group_id and source.topics[0]]
    name, value = f"Mapping{digest(f'{scope.node.path} {reader}')[:8]}", digest(repr(fixed))[:8]
    deployed = CfnParameter(
        scope, "FixedSettings", default=value, description="A digest of what Lambda cannot update in a mapping"
    )
    deployed.override_logical_id(name)
    CfnRule(scope, "FixedSettingsStay").add_assertion(
        Fn.condition_equals(deployed.value_as_string, value),
        f"Lambda cannot change {keys} in a mapping. Delete the route's mappings with aws lambda "
        "delete-event-source-mapping, wait until they are gone, and deploy with "
        f"--parameters {stack.stack_name}:{name}={value}",
    )
