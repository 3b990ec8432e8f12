import pytest

from tests.infra.support import MSK, synthesise, write_route
from tests.stalls.running_route import ASSET, RunningRoute

KINESIS = {"type": "Kinesis", "stream_name": "stream"}
SQS = {"type": "Sqs", "queue_name": "queue"}
KAFKA = MSK | {"topics": ["topic"]}
IN_VPC = {"subnet_ids": ["subnet-0123456789abcdef0"], "security_group_ids": ["sg-0123456789abcdef0"]}
ROUTES = {
    "kinesis": (KINESIS, IN_VPC),
    "sqs": (SQS, IN_VPC),
    "sqs-fifo": (SQS | {"queue_name": "queue.fifo"}, {}),
    "kafka": (KAFKA, {}),
    "kafka-provisioned": (KAFKA | {"provisioned_pollers": 1}, IN_VPC),
    "sqs-created": (SQS | {"queue_name": "created", "create": True}, {}),
    **{
        f"{name}-{seconds}": (source, {"timeout_seconds": seconds})
        for name, source in {"kinesis": KINESIS, "sqs": SQS, "kafka": KAFKA}.items()
        for seconds in (180, 840 if source is KAFKA else 900)
    },
}


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    """Starts one of ROUTES."""
    folder, files, stacks = tmp_path_factory.mktemp("stalls"), {}, {}
    sink = {"type": "AirflowAsset", "mwaa_environment": "analytics", "asset": ASSET, "wake": True}

    def start(name):
        if name not in stacks:  # each in a deployment of its own, since two routes may not share a queue
            source, function = ROUTES[name]
            batched = {"batch": True} if source["type"] == "Kafka" else {}
            files[name] = write_route(folder / name, name, source, [sink | batched], function=function)
            stacks[name] = synthesise(folder / name, folder / f"{name}.out").route(name)
        route = RunningRoute(files[name], stacks[name])
        route.world.sqs.visibility = 6 * route.route.function.timeout_seconds + 1
        return route

    return start
