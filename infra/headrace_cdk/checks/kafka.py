"""What Lambda demands of a Kafka mapping."""

import re
from collections.abc import Iterator

from headrace.route.model import KafkaSource
from headrace.route.problems import Report
from headrace_cdk.arns import ends_like_secret_arn, place_of_source
from headrace_cdk.checks.function import check_network
from headrace_cdk.checks.route_file import RouteFile

_LONGEST_TIMEOUT_SECONDS = 14 * 60
_MOST_BROKERS = 10
_GROUP = re.compile(r"[A-Za-z0-9/*:_+=.@-]{1,200}")


def check(file: RouteFile, in_vpc: bool, region: str | None = None) -> None:
    route, source, report = file.route, file.route.source, file.report
    if not isinstance(source, KafkaSource):
        return
    if route.function.timeout_seconds > _LONGEST_TIMEOUT_SECONDS:
        report.error(
            ("function", "timeout_seconds"),
            f"Lambda allows a Kafka mapping's function 14 minutes; write {_LONGEST_TIMEOUT_SECONDS} or less",
        )
    _topics(source, route.name, report)
    _secrets(source, report)
    for key, message in misplaced_secrets(source, region or place_of_source(source).region):
        # Lambda's guide demands it of a login, and says nothing of the CA.
        (report.error if key == "secret" else report.note)(("source", key), message)
    if source.cluster_arn:
        _msk(source, report)
        if source.authentication == "scram" and not route.function.kms_keys:
            report.note(
                ("source", "secret"),
                "MSK keeps SCRAM secrets under a KMS key of yours; add that key to kms_keys in [function]",
            )
    else:
        _self_managed(source, in_vpc, report)


def _topics(source: KafkaSource, route_name: str, report: Report) -> None:
    if source.group_id and len(source.topics) > 1:
        report.error(
            ("source", "group_id"),
            "Lambda needs a consumer group for each topic; remove group_id, or give each topic a route of its own",
        )
    if not all(_GROUP.fullmatch(source.consumer_group(route_name, topic)) for topic in source.topics):
        report.error(
            ("source", "group_id"),
            "Lambda takes a consumer group of up to 200 letters, digits and /*:_+=.@-; set group_id to such a name",
        )
    for topic in source.topics:
        if topic.startswith("."):
            report.error(("source", "topics"), f"Lambda refuses {topic!r} for its leading dot; read another topic")
        elif len(topic) == 1:
            report.note(("source", "topics"), f"Lambda's API asks for two characters or more, so may refuse {topic!r}")


def _secrets(source: KafkaSource, report: Report) -> None:
    if source.secret and source.authentication in ("iam", "none"):
        report.error(("source", "secret"), f'is not used with auth = "{source.auth}"; remove one of the two')
    for key, secret in (("secret", source.secret), ("root_ca_secret", source.root_ca_secret)):
        if not secret or secret.startswith("arn:"):
            continue
        fix = "give the complete ARN, which `aws secretsmanager describe-secret` shows"
        if ends_like_secret_arn(secret):
            report.error(("source", key), f"ends like an ARN, so Lambda would look for another secret; {fix}")
        else:
            report.note(("source", key), f"is a name, so the mapping gets a partial ARN; to be safe, {fix}")


def misplaced_secrets(source: KafkaSource, region: str | None) -> Iterator[tuple[str, str]]:
    """Each key whose secret is outside the function's Region, and what to say of it."""
    for key, secret in (("secret", source.secret), ("root_ca_secret", source.root_ca_secret)):
        found = re.match(r"arn:[^:]*:secretsmanager:([^:]+):", secret or "")
        if found and region and found[1] != region:
            fix = f"replicate it to {region}, and give the replica's ARN"
            yield key, f"is in {found[1]}, but Lambda's pollers take secrets from the function's Region; {fix}"


def _msk(source: KafkaSource, report: Report) -> None:
    if source.authentication in ("plain", "scram-256"):
        report.error(("source", "auth"), 'MSK does not offer it; write "iam", "scram", "mtls" or "none"')
    for key in ("subnet_ids", "security_group_ids"):
        if getattr(source, key):
            report.error(("source", key), "is for bootstrap_servers, as Lambda uses an MSK cluster's own; remove it")
    if source.root_ca_secret:
        report.error(
            ("source", "root_ca_secret"), "is for bootstrap_servers, as Lambda trusts MSK's brokers; remove it"
        )


def _self_managed(source: KafkaSource, in_vpc: bool, report: Report) -> None:
    brokers = source.bootstrap_servers
    if len(set(brokers)) > _MOST_BROKERS:
        report.error(("source", "bootstrap_servers"), f"Lambda takes up to {_MOST_BROKERS}; a few brokers are enough")
    if source.authentication == "none" and not (in_vpc or source.subnet_ids or source.security_group_ids):
        report.error(
            ("source", "bootstrap_servers"),
            "Lambda needs a login or a VPC to reach them; add secret, or subnet_ids and security_group_ids",
        )
    check_network("source", source.subnet_ids, source.security_group_ids, report)
    if source.security_group_ids and not source.subnet_ids:
        report.error(("source", "subnet_ids"), "is missing; security_group_ids need the subnets of their VPC")
