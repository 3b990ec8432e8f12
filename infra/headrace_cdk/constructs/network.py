"""Where a function, or Lambda's Kafka pollers, join a VPC."""

from collections.abc import Sequence
from dataclasses import dataclass

from aws_cdk import aws_ec2 as ec2
from constructs import Construct, IDependable

from headrace.route.model import Function, KafkaSource
from headrace.route.problems import Report


@dataclass(frozen=True)
class Network:
    subnet_ids: Sequence[str]
    security_group_ids: Sequence[str]
    connections: ec2.Connections | None = None
    ready: IDependable | None = None
    """The routes out of the subnets."""

    @classmethod
    def of(cls, table: Function | KafkaSource) -> "Network | None":
        return cls(table.subnet_ids, table.security_group_ids) if table.subnet_ids else None

    @classmethod
    def in_vpc(
        cls,
        scope: Construct,
        vpc: ec2.IVpc | None,
        selection: ec2.SubnetSelection | None,
        groups: Sequence[ec2.ISecurityGroup],
        report: Report,
    ) -> "Network | None":
        if vpc is None:
            if selection or groups:
                report.error((), "vpc_subnets and security_groups would be ignored; pass their vpc too")
            return None
        selection = selection or ec2.SubnetSelection()
        subnets = vpc.select_subnets(
            availability_zones=selection.availability_zones,
            one_per_az=selection.one_per_az,
            subnet_filters=selection.subnet_filters,
            subnet_group_name=selection.subnet_group_name,
            subnets=selection.subnets,
            subnet_type=selection.subnet_type,
        )
        if subnets.has_public:
            report.error((), "a function in a public subnet reaches nothing outside it; pass private vpc_subnets")
        groups = list(groups) or [ec2.SecurityGroup(scope, "SecurityGroup", vpc=vpc)]
        return cls(
            subnets.subnet_ids,
            [group.security_group_id for group in groups],
            ec2.Connections(security_groups=groups),
            subnets.internet_connectivity_established,
        )
