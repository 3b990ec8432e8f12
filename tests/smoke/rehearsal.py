"""What the stand-in lacks for a smoke run: MWAA's DAG bucket, MSK's API and topic administration, and Kafka pollers."""

import json
import threading
from concurrent.futures import Future
from contextlib import contextmanager

from confluent_kafka import Producer

from headrace.route import load_route
from headrace.sources.kafka.config import KafkaSource
from headrace_cli.local.aws import ACCOUNT, REGION
from headrace_cli.local.loopback import json_response
from headrace_cli.local.mappings.for_route import mapping_for
from headrace_cli.local.mwaa import MwaaFront
from headrace_cli.local.sandbox import InvocationFailed

DAG_BUCKET = "users-dags"
CLUSTER = f"arn:aws:kafka:{REGION}:{ACCOUNT}:cluster/main/0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0-2"


class PrivateMwaa(MwaaFront):
    """It only says that it is private."""

    def _describe(self, name):
        return super()._describe(name) | {
            "WebserverAccessMode": "PRIVATE_ONLY",
            "NetworkConfiguration": {"SubnetIds": ["subnet-01", "subnet-02"], "SecurityGroupIds": ["sg-01"]},
            "SourceBucketArn": f"arn:aws:s3:::{DAG_BUCKET}",
            "DagS3Path": "dags/",
        }


@contextmanager
def syncing_dags(s3, folder):
    stopping = threading.Event()

    def sync():
        while not stopping.wait(0.5):
            keys = [entry["Key"] for entry in s3.list_objects_v2(Bucket=DAG_BUCKET).get("Contents", [])]
            wanted = {folder / key.removeprefix("dags/"): key for key in keys}
            for file in wanted.keys() - set(folder.glob("*.py")):
                file.write_bytes(s3.get_object(Bucket=DAG_BUCKET, Key=wanted[file])["Body"].read())
            for file in set(folder.glob("*.py")) - wanted.keys():
                file.unlink()

    thread = threading.Thread(target=sync)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


class Msk:
    """The mock cluster takes no login and no administration, so this plays both."""

    def __init__(self, broker):
        self._broker = broker
        self.topics, self.deleted_topics, self.deleted_groups = {"users-own"}, set(), set()

    def api(self, request):
        if request.target.endswith("/bootstrap-brokers"):
            return json_response(200, {"bootstrapBrokerStringSaslIam": self._broker.address})
        brokers = {"clientSubnets": ["subnet-01", "subnet-02"], "securityGroups": ["sg-01"]}
        return json_response(200, {"clusterInfo": {"provisioned": {"brokerNodeGroupInfo": brokers}}})

    def producer(self, config):
        config["oauth_cb"]("")
        return Producer(
            {key: config[key] for key in config.keys() - {"oauth_cb", "security.protocol", "sasl.mechanisms"}}
        )

    def poll(self, seconds):
        pass

    def create_topics(self, topics, request_timeout):
        for topic in topics:
            self._broker.create_topic(topic.topic)
            self.topics.add(topic.topic)
        return _done(topic.topic for topic in topics)

    def delete_topics(self, names, request_timeout):
        self.topics -= set(names)
        self.deleted_topics.update(names)
        return _done(names)

    def delete_consumer_groups(self, names, request_timeout):
        self.deleted_groups.update(names)
        return _done(names)


def _done(names):
    future = Future()
    future.set_result(None)
    return dict.fromkeys(names, future)


def connect(site, emulator, broker, front, cleanup, name):
    """Lead a function that ministack has just deployed to the MWAA front, and give it our Kafka pollers."""
    functions, function = emulator.client("lambda"), site.function(name)
    route = load_route(site.project.folder / "routes" / f"{name}.toml")

    def invoke(event):
        answer = functions.invoke(FunctionName=function, Payload=json.dumps(event))
        if "FunctionError" in answer:
            raise InvocationFailed(answer["FunctionError"], answer["Payload"].read().decode())
        return json.load(answer["Payload"])

    if isinstance(route.source, KafkaSource):
        cleanup.enter_context(mapping_for(route, invoke, emulator, broker))
    else:
        variables = functions.get_function_configuration(FunctionName=function)["Environment"]["Variables"]
        variables |= front.environment | {"AWS_DISABLE_HOST_PREFIX_INJECTION": "true"}
        functions.update_function_configuration(FunctionName=function, Environment={"Variables": variables})
