"""The user's MSK cluster, and the run's own topics in it. This machine must reach the brokers."""

import base64
import json
import time

import boto3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from confluent_kafka import KafkaError, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from headrace_cli.local.broker import CLIENT_LOG

_SECONDS = 60
_TOKEN_SECONDS = 900
_LISTENERS = {"PublicSaslIam": "SASL_SSL", "SaslIam": "SASL_SSL", "Tls": "SSL", "": "PLAINTEXT"}
_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND)


class Cluster:
    def __init__(self, site):
        self._site, self.arn = site, site.cluster_arn
        self.topics = {kind: f"{site.name}-{kind}" for kind in ("records", "pollers", "brokers")}
        self.groups = set()
        self._asked_for_topics = False
        self.brokers = site.account("kafka").get_bootstrap_brokers(ClusterArn=self.arn)
        offered = [name for name in _LISTENERS if self.brokers.get(f"BootstrapBrokerString{name}")]
        assert offered, "the smoke test needs a cluster that offers IAM or unauthenticated access"
        self.auth = "iam" if "Iam" in offered[0] else "none"
        self._config = {
            "bootstrap.servers": self.brokers[f"BootstrapBrokerString{offered[0]}"],
            "security.protocol": _LISTENERS[offered[0]],
            "logger": CLIENT_LOG,
        }
        if self.auth == "iam":
            self._config |= {"sasl.mechanisms": "OAUTHBEARER", "oauth_cb": lambda _: token(site.account.region)}

    def network(self):
        """The subnets and security groups from which Lambda's pollers would read it by its ARN."""
        cluster = self._site.account("kafka").describe_cluster_v2(ClusterArn=self.arn)["ClusterInfo"]
        if brokers := cluster.get("Provisioned", {}).get("BrokerNodeGroupInfo"):
            return {"subnet_ids": brokers["ClientSubnets"], "security_group_ids": brokers["SecurityGroups"]}
        vpc = cluster["Serverless"]["VpcConfigs"][0]
        return {"subnet_ids": vpc["SubnetIds"], "security_group_ids": vpc["SecurityGroupIds"]}

    def add_topics(self):
        admin, self._asked_for_topics = self._admin(), True
        wanted = [NewTopic(name, num_partitions=1) for name in self.topics.values()]
        for creation in admin.create_topics(wanted, request_timeout=_SECONDS).values():
            creation.result()

    def remove_topics(self):
        if not self._asked_for_topics:
            return
        admin = self._admin()
        deletions = admin.delete_topics(list(self.topics.values()), request_timeout=_SECONDS)
        if self.groups:
            deletions |= admin.delete_consumer_groups(sorted(self.groups), request_timeout=_SECONDS)
        errors = {name: error for name, deletion in deletions.items() if (error := deletion.exception())}
        left = {name: error for name, error in errors.items() if error.args[0].code() not in _ABSENT}
        assert not left, f"delete these yourself: {left}"

    def send(self, kind, *records):
        # Compressed, a record too large for Lambda passes the brokers' own limit, whatever that is.
        producer = Producer(self._config | {"compression.type": "gzip", "message.max.bytes": 10_000_000})
        errors = []
        for record in records:
            value = json.dumps(record).encode()
            producer.produce(self.topics[kind], value, partition=0, on_delivery=lambda error, _: errors.append(error))
        assert (producer.flush(_SECONDS), any(errors)) == (0, False), f"the brokers did not take a record: {errors}"

    def _admin(self):
        admin = AdminClient(self._config)
        admin.poll(1)  # which asks for the token
        return admin


def token(region):
    """MSK's login for IAM, and when it ends: a presigned URL, which only the brokers read."""
    request = AWSRequest("GET", f"https://kafka.{region}.amazonaws.com/", params={"Action": "kafka-cluster:Connect"})
    SigV4QueryAuth(boto3.Session().get_credentials(), "kafka-cluster", region, _TOKEN_SECONDS).add_auth(request)
    url = f"{request.url}&User-Agent=headrace-smoke"
    return base64.urlsafe_b64encode(url.encode()).decode().rstrip("="), time.time() + _TOKEN_SECONDS
