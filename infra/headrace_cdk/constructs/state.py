"""What the routes of one deployment share."""

import re
from collections.abc import Sequence

from aws_cdk import Duration, RemovalPolicy, Stack, Token
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from constructs import Construct

from headrace_cdk import names
from headrace_cdk.constructs.dashboard import Dashboard
from headrace_cdk.constructs.retained import private_bucket

_DEFAULT_ID = "HeadraceState"
_UNDO_DAYS = 7


class HeadraceState(Construct):
    """The checkpoint table, the bucket, the alarm topic and the dashboard of one deployment.

    The table and the bucket outlive their stack and have fixed names. A stack that is deployed anew therefore takes
    them over or fails; it never starts on an empty table and delivers everything a second time.

    :param deployment: Begins every name, and must be unique in the account and Region.
    :param encryption_key: Encrypts the table and the bucket, in place of AWS's keys.
    :param alarm_topic: Gets the alarms, in place of a new topic.
    :param alarm_emails: Are subscribed to the topic.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        deployment: str = names.DEFAULT_DEPLOYMENT,
        encryption_key: kms.IKey | None = None,
        alarm_topic: sns.ITopic | None = None,
        alarm_emails: Sequence[str] = (),
    ) -> None:
        super().__init__(scope, id)
        if not re.match(names.DEPLOYMENT_PATTERN, deployment):
            raise ValueError(
                f"deployment cannot be {deployment!r}; write a letter, then up to {names.LONGEST_DEPLOYMENT - 1} "
                "lower-case letters, digits and hyphens"
            )
        stack = Stack.of(self)
        self.deployment = deployment
        self.encryption_key = encryption_key
        self.table_name = names.table(deployment)
        self.bucket_name = names.bucket(deployment, stack.account, stack.region)
        self.table = dynamodb.Table(
            self,
            "Table",
            table_name=self.table_name,
            partition_key=dynamodb.Attribute(name="pk", type=dynamodb.AttributeType.STRING),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            time_to_live_attribute="expires_at",
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            encryption_key=encryption_key,
            deletion_protection=True,
            removal_policy=RemovalPolicy.RETAIN,
        )
        self.bucket = private_bucket(
            self, "Bucket", self.bucket_name, RemovalPolicy.RETAIN, key=encryption_key, versioned=True
        )
        # Only what was deleted or overwritten expires: a dead letter may be the last copy of its record.
        self.bucket.add_lifecycle_rule(
            noncurrent_version_expiration=Duration.days(_UNDO_DAYS), expired_object_delete_marker=True
        )
        self.alarm_topic = alarm_topic or self._topic()
        for email in alarm_emails:
            sns.Subscription(
                self, f"Email-{email}", topic=self.alarm_topic, protocol=sns.SubscriptionProtocol.EMAIL, endpoint=email
            )
        self.dashboard = Dashboard(self, "Dashboard", name=f"{deployment}-{stack.region}")

    @classmethod
    def of(cls, scope: Construct) -> "HeadraceState":
        """The state that the routes of a stack share unless they are given one. It is named after the stack."""
        stack = Stack.of(scope)
        if isinstance(existing := stack.node.try_find_child(_DEFAULT_ID), cls):
            return existing
        stack_name = stack.node.path if Token.is_unresolved(stack.stack_name) else stack.stack_name
        deployment = f"{names.DEFAULT_DEPLOYMENT}-{re.sub('[^a-z0-9]+', '-', stack_name.lower())}"
        return cls(stack, _DEFAULT_ID, deployment=names.fit(deployment, names.LONGEST_DEPLOYMENT))

    def _topic(self) -> sns.ITopic:
        # Not encrypted: CloudWatch cannot publish under SNS's own key, and an alarm holds no record.
        topic = sns.Topic(self, "Alarms", topic_name=f"{self.deployment}-alarms", enforce_ssl=True)
        # The TLS rule replaces the topic's default policy, which is what lets CloudWatch publish.
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                sid="AllowAlarms",
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
            )
        )
        return topic
