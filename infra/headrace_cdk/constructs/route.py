"""The public construct: one route file, deployed."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from aws_cdk import Annotations, CfnOutput, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from headrace.route import RouteError
from headrace.route.model import KafkaSource, SqsSource
from headrace_cdk import deployed, names
from headrace_cdk.arns import Place
from headrace_cdk.bundling.target import THIS_PYTHON, Target
from headrace_cdk.checks import RouteFile, check_route
from headrace_cdk.constructs import grants, source_grants
from headrace_cdk.constructs.alarms import Watched, add_alarms
from headrace_cdk.constructs.event_sources import add_mappings, kafka_connection
from headrace_cdk.constructs.function import RouteFunction
from headrace_cdk.constructs.given import Given, Sink, Source, known
from headrace_cdk.constructs.metrics import RouteMetrics
from headrace_cdk.constructs.network import Network
from headrace_cdk.constructs.policy import Policy
from headrace_cdk.constructs.resources import Resources
from headrace_cdk.constructs.state import HeadraceState
from headrace_cdk.settings import Architecture, RetentionDays, Settings

_DEFAULTS = Settings()


class HeadraceRoute(Construct):
    """The function, mappings, grants, sweep and alarms of one route file.

    Raises `headrace.route.RouteError` with every problem of the route.

    :param file: The route file.
    :param source: A stream, queue or MSK cluster, in place of the one that the file names or leaves out.
    :param sinks: Queues and buckets in the same way, by sink name. The only sink of a route is named `main`.
    :param vpc: Places the function in this VPC, and with it the pollers of a self-managed Kafka that names no subnets.
    :param vpc_subnets: The private subnets, unless given.
    :param security_groups: A new group that allows all outbound traffic, unless given.
    :param keys: KMS keys to use besides those that `source` and `sinks` show.
    :param state: One that the routes of this stack share, unless given.
    :param python: The runtime's version: that of the Python which runs the synth, unless given.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        file: str | PathLike[str] | RouteFile,
        source: Source | None = None,
        sinks: Mapping[str, Sink] | None = None,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        security_groups: Sequence[ec2.ISecurityGroup] = (),
        keys: Sequence[kms.IKey] = (),
        state: HeadraceState | None = None,
        source_age_minutes: int = _DEFAULTS.source_age_minutes,
        log_retention_days: RetentionDays = _DEFAULTS.log_retention_days,
        tracing: bool = _DEFAULTS.tracing,
        architecture: Architecture = _DEFAULTS.architecture,
        python: str | None = None,
    ) -> None:
        super().__init__(scope, id)
        stack, given = Stack.of(self), Given.sort(source, sinks or {})
        overrides = given.overrides()
        target = Place(known(stack.account), known(stack.region))
        is_checked = isinstance(file, RouteFile)  # by the app, together with the other routes
        if not isinstance(file, RouteFile):
            file = RouteFile.read(Path(file), given.samples(target))
        self.route = route = file.route
        given_network = Network.in_vpc(self, vpc, vpc_subnets, security_groups, file.report)
        network = given_network or Network.of(route.function)
        if not is_checked:
            self._check(file, given, target, in_vpc=vpc is not None)

        self.state = state = state or HeadraceState.of(self)
        self._resources = resources = Resources(self, route, given)
        self._function_name = names.function(state.deployment, route.name)
        environment = {"HEADRACE_TABLE": state.table_name, "HEADRACE_BUCKET": state.bucket_name}
        if any(overrides.values()):
            environment["HEADRACE_OVERRIDES"] = json.dumps(overrides, separators=(",", ":"))
        made = RouteFunction(
            self,
            "Function",
            name=self._function_name,
            file=file,
            target=Target(python or THIS_PYTHON, architecture),
            environment=environment,
            log_retention_days=log_retention_days,
            tracing=tracing,
        )
        made.function.node.add_dependency(state.table, state.bucket)
        if network:
            made.join(network)
        self._grant(made.policy, keys)

        self.function, self.role, self.log_group, self.sweep = made.function, made.role, made.log_group, made.sweep
        self.stream, self.queue = resources.stream, resources.queue
        self.sink_queues, self.sink_buckets = resources.sink_queues, resources.sink_buckets
        self.dead_letter_queues = resources.dead_letter_queues
        self.connections = network.connections if network else None
        self.mappings = self._add_mappings(made.policy, given_network)
        metrics = RouteMetrics(route, self._function_name, self._source_queue_name())
        watched = Watched(self.sweep, self.mappings, list(self.dead_letter_queues), self.stream, network is not None)
        self.alarms = add_alarms(self, metrics, state.alarm_topic, watched, source_age_minutes)
        state.dashboard.add_route(metrics, stack)
        self._add_outputs()

    def grant_read_large_records(self, grantee: iam.IGrantable) -> iam.Grant:
        """For the tasks and queue consumers that follow pointers to oversized records."""
        return self.state.bucket.grant_read(grantee, f"large/{self.route.name}/*")

    def _check(self, file: RouteFile, given: Given, target: Place, *, in_vpc: bool) -> None:
        check_route(file, target, in_vpc=in_vpc)
        given.check(file)
        if file.report.errors:
            raise RouteError(file.report.errors)
        for note in file.report.notes:
            Annotations.of(self).add_warning_v2(f"headrace:{note.key}", str(note))

    def _grant(self, policy: Policy, keys: Sequence[kms.IKey]) -> None:
        route, resources, state = self.route, self._resources, self.state
        grants.grant_state(policy, route, state)
        grants.grant_sinks(policy, route, resources)
        grants.grant_decoders(policy, route)
        source_grants.grant_source(policy, route, resources, state)
        grants.grant_keys(
            policy,
            route,
            [key.key_arn for key in keys],
            reads=[key.key_arn for key in resources.source_keys()],
            writes=[key.key_arn for key in (*resources.sink_keys(), state.encryption_key) if key],
        )

    def _add_mappings(self, policy: Policy, given_network: Network | None) -> list[lambda_.CfnEventSourceMapping]:
        source, connection = self.route.source, dict[str, Any]()
        if arn := self._resources.source_arn:
            connection["EventSourceArn"] = arn
        if self.stream:
            bucket = policy.arn("s3", self.state.bucket_name, account="", region="")
            connection["DestinationConfig"] = {"OnFailure": {"Destination": bucket}}
        if isinstance(source, KafkaSource):
            pollers = None if source.cluster_arn else Network.of(source) or given_network
            if pollers or source.cluster_arn:
                source_grants.grant_network(policy)
            connection |= kafka_connection(source, policy, pollers)
        mappings = add_mappings(self, self.route, self.function, connection)
        for mapping in mappings:
            mapping.node.add_dependency(self.role)  # Lambda tries the role's permissions when it saves a mapping
        return mappings

    def _source_queue_name(self) -> str | None:
        source = self.route.source
        if not (self.queue and isinstance(source, SqsSource)):
            return None
        return source.queue_name or self.queue.queue_name

    def _add_outputs(self) -> None:
        dead_letters = self.dead_letter_queues.get(self._source_queue_name() or "")
        outputs = {
            deployed.ROUTE_NAME: self.route.name,
            deployed.FUNCTION_NAME: self._function_name,
            deployed.TABLE_NAME: self.state.table_name,
            deployed.BUCKET_NAME: self.state.bucket_name,
            deployed.SOURCE_ARN: self._resources.source_arn,
            deployed.SOURCE_QUEUE_URL: self.queue.queue_url if self.queue else None,
            deployed.DEAD_LETTER_QUEUE_URL: dead_letters.queue_url if dead_letters else None,
        } | {deployed.sink_queue_key(name): queue.queue_url for name, queue in self.sink_queues.items()}
        for key, value in outputs.items():
            if value:
                export = deployed.export_name(self.state.deployment, self.route.name, key)
                CfnOutput(self, key, value=value, export_name=export)
