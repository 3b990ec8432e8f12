"""The event source mappings of a route."""

from typing import Any

from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from headrace.route import Route
from headrace.route.model import KafkaSource, SqsSource
from headrace_cdk.constructs.network import Network
from headrace_cdk.constructs.policy import Policy
from headrace_cdk.mappings import mapping_settings

_LOGIN_TYPES = {
    "scram": "SASL_SCRAM_512_AUTH",
    "scram-256": "SASL_SCRAM_256_AUTH",
    "plain": "BASIC_AUTH",
    "mtls": "CLIENT_CERTIFICATE_TLS_AUTH",
}


def add_mappings(
    scope: Construct, route: Route, function: lambda_.IFunction, connection: dict[str, Any]
) -> list[lambda_.CfnEventSourceMapping]:
    """`connection` holds the properties that say where the source is and how to get in."""
    source, mappings = route.source, []
    # Lambda cannot update a consumer group, so another group_id must make another mapping.
    group = [source.group_id] if isinstance(source, KafkaSource) and source.group_id else []
    for settings in mapping_settings(route):
        # Named after its topic and not its place in the list, so that a new topic replaces no other's mapping.
        id = "-".join(["Mapping", *settings.get("Topics", []), *group])
        mapping = lambda_.CfnEventSourceMapping(scope, id, function_name=function.function_name)
        if not isinstance(source, SqsSource) and source.timestamp:
            mapping.starting_position_timestamp = int(source.timestamp.timestamp())
        for key, value in (settings | connection).items():
            mapping.add_property_override(key, value)
        mappings.append(mapping)
    return mappings


def kafka_connection(source: KafkaSource, policy: Policy, pollers: Network | None) -> dict[str, Any]:
    access = []
    if source.secret:
        access.append((_LOGIN_TYPES[source.authentication], policy.secret_arn(source.secret)))
    if source.root_ca_secret:
        access.append(("SERVER_ROOT_CA_CERTIFICATE", policy.secret_arn(source.root_ca_secret)))
    if pollers:
        access += [("VPC_SUBNET", f"subnet:{id}") for id in dict.fromkeys(pollers.subnet_ids)]
        access += [("VPC_SECURITY_GROUP", f"security_group:{id}") for id in dict.fromkeys(pollers.security_group_ids)]
    connection: dict[str, Any] = {}
    by_role = [{"Type": "IAM_AUTH"}] if source.bootstrap_servers and source.authentication == "iam" else []
    if by_role or access:
        connection["SourceAccessConfigurations"] = by_role + [{"Type": kind, "URI": uri} for kind, uri in access]
    if source.bootstrap_servers:
        # Sorted, since any change to this list replaces the mapping.
        brokers = sorted(set(source.bootstrap_servers))
        connection["SelfManagedEventSource"] = {"Endpoints": {"KafkaBootstrapServers": brokers}}
    return connection
