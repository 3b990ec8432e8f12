"""What Headrace relies on in Lambda's Kafka mappings. Each route delivers, and then a probe replaces its code."""

import io
import zipfile
from collections import defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path

from botocore.exceptions import ClientError

from headrace.route import load_route
from headrace_cdk.outage import retry_seconds
from tests.smoke.claims import NotTried

ON_DEMAND, PROVISIONED = "smoke_kafka", "smoke_pollers"
_FAILURES = 12
"""Above the ten retries of a mapping with a failure destination."""
_OVERSIZED = 5_000_000
"""Above 6 MB in base64."""


def check(site, cluster, claims):
    kafka = _Kafka(site, cluster)
    in_order = "12 records, once and in order"
    delivery = partial(kafka.delivery, ON_DEMAND, "records")
    if claims.check("With the stack's grants, Lambda reads MSK", in_order, delivery):
        for claim, expected, observe in (
            ("A working mapping says so", "Enabled, OK", kafka.healthy),
            ("Lambda refuses a second mapping of a consumer group", "a conflict", kafka.same_group),
            ("A deployment that changes cluster_arn is refused", "the steps to take", kafka.other_cluster),
        ):
            claims.check(claim, expected, observe)
        if claims.step("Set up: the probe behind on-demand pollers", partial(kafka.install_probe, ON_DEMAND)):
            for claim, expected, observe in (
                (
                    "On-demand pollers ignore a list of failures",
                    "brought once",
                    partial(kafka.listed, "records", False),
                ),
                ("They retry an error more than ten times", f"brought over {_FAILURES} times", kafka.raised),
                ("The alarms allow for the pause between retries", "90 s at most, with the timeout", kafka.pauses),
                ("A mapping whose function fails says so", "PROBLEM: Function call failed", kafka.failing),
                ("Lambda passes over a Kafka record above its 6 MB", "only the next is brought", kafka.oversized),
                ("A disabled mapping says so", "Disabled", kafka.disabled),
            ):
                claims.check(claim, expected, observe)
    claims.check("Lambda takes IAM with bootstrap_servers", in_order, kafka.by_brokers)
    delivery = partial(kafka.delivery, PROVISIONED, "pollers", provisioned_pollers=1)
    if claims.check("Provisioned pollers read MSK too", in_order, delivery) and claims.step(
        "Set up: the probe behind provisioned pollers", partial(kafka.install_probe, PROVISIONED)
    ):
        claims.check("Provisioned pollers heed the list", "brought again", partial(kafka.listed, "pollers", True))


class _Kafka:
    def __init__(self, site, cluster):
        self._site, self._cluster, self._lambda = site, cluster, site.account("lambda")
        self._sightings, self._results_while_failing = defaultdict(list), set()
        self._second_mapping = None

    def delivery(self, route, kind, **keys):
        self._write_route(route, kind, **keys)
        self._site.deploy(route)
        records = [{"route": route, "n": n} for n in range(12)]
        self._cluster.send(kind, *records)
        received = self._site.project.receive(len(records), self._site.patience_seconds)
        return received == records, [record.get("n") for record in received]

    def by_brokers(self):
        if not (brokers := self._cluster.brokers.get("BootstrapBrokerStringSaslIam")):
            raise NotTried("this cluster does not offer IAM")
        keys = {"cluster_arn": None, "bootstrap_servers": brokers.split(","), **self._cluster.network()}
        return self.delivery("smoke_brokers", "brokers", **keys)

    def healthy(self):
        return bool(self._site.wait(lambda: self._state() == "Enabled, OK")), self._state()

    def same_group(self):
        group = self._group(ON_DEMAND, self._cluster.topics["records"])
        try:
            second = self._lambda.create_event_source_mapping(
                FunctionName=self._site.function(ON_DEMAND),
                EventSourceArn=self._cluster.arn,
                Topics=[self._cluster.topics["pollers"]],
                StartingPosition="LATEST",
                Enabled=False,
                AmazonManagedKafkaEventSourceConfig={"ConsumerGroupId": group},
            )
        except ClientError as error:
            return "Conflict" in str(error) or "group" in str(error).lower(), error
        self._second_mapping = uuid = second["UUID"]
        self._site.wait(lambda: self._lambda.get_event_source_mapping(UUID=uuid)["State"] != "Creating")
        self._lambda.delete_event_source_mapping(UUID=uuid)
        return False, "it was created"

    def other_cluster(self):
        absent = f"{self._cluster.arn.partition('/')[0]}/{self._site.name}/{self._cluster.arn.rpartition('/')[2]}"
        self._write_route(ON_DEMAND, "records", cluster_arn=absent)
        try:
            output = self._site.deploy(ON_DEMAND, succeeds=False)
        finally:
            self._write_route(ON_DEMAND, "records")
        steps = [line for line in output.splitlines() if "Lambda cannot change the cluster" in line]
        return bool(steps), steps[0] if steps else output

    def install_probe(self, route):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as code:
            for name, text in (("__init__", ""), ("handler", Path(__file__).with_name("probe.py").read_text())):
                entry = zipfile.ZipInfo(f"headrace/{name}.py")
                entry.external_attr = 0o644 << 16  # Lambda runs as another user
                code.writestr(entry, text)
        name = self._site.function(route)
        self._lambda.update_function_code(FunctionName=name, ZipFile=archive.getvalue())
        self._lambda.get_waiter("function_updated_v2").wait(FunctionName=name)

    def listed(self, kind, heeded):
        self._order(kind, f"listed in {kind}", fail="list", times=1)
        assert self._site.wait(lambda: self._seen(f"listed in {kind}")), "Lambda did not bring the record"
        self._order(kind, f"next in {kind}")
        assert self._site.wait(lambda: self._seen(f"next in {kind}")), "Lambda did not bring the next record"
        count = self._seen(f"listed in {kind}")
        return (count > 1) == heeded, f"times brought before the next record: {count}"

    def raised(self):
        def retried():
            self._results_while_failing.add(self._state())
            return self._seen("raised") > _FAILURES

        self._order("records", "raised", fail="raise", times=_FAILURES)
        return self._site.wait(retried), f"times brought: {self._seen('raised')}"

    def pauses(self):
        longest = max(later - earlier for earlier, later in pairwise(self._sightings["raised"]))
        return longest <= retry_seconds(self._route(ON_DEMAND)), f"{longest:.0f} s at most"

    def failing(self):
        seen = sorted(self._results_while_failing)
        return any("PROBLEM: Function call failed" in state for state in seen), seen

    def oversized(self):
        assert self._seen("raised") > _FAILURES, "the partition has not passed the failing record"
        self._order("records", "oversized", text="x" * _OVERSIZED)
        self._order("records", "after")
        self._site.wait(lambda: self._seen("after"))
        brought = [name for name in ("oversized", "after") if self._seen(name)]
        return brought == ["after"], f"brought: {brought}; the mapping says {self._state()}"

    def disabled(self):
        self._lambda.update_event_source_mapping(UUID=self._mapping()["UUID"], Enabled=False)
        return self._site.wait(lambda: self._mapping()["State"] == "Disabled"), self._state()

    def _write_route(self, route, kind, **keys):
        topic = self._cluster.topics[kind]
        source = {"type": "Kafka", "cluster_arn": self._cluster.arn, "topics": [topic], "auth": self._cluster.auth}
        self._site.write_route(route, source | keys, {"type": "AwsSqs", "queue_name": self._site.project.sink_queue})
        self._cluster.groups.add(self._group(route, topic))

    def _group(self, route, topic):
        return self._route(route).source.consumer_group(route, topic)

    def _route(self, route):
        return load_route(self._site.project.folder / "routes" / f"{route}.toml")

    def _order(self, kind, name, **order):
        self._cluster.send(kind, {"name": name, "queue": self._site.project.sink_queue, **order})

    def _seen(self, name):
        for report in self._site.project.receive(0, seconds=60):
            self._sightings[report.get("name")].append(report.get("at"))
        return len(self._sightings[name])

    def _mapping(self):
        listed = self._lambda.list_event_source_mappings(FunctionName=self._site.function(ON_DEMAND))
        (mapping,) = (one for one in listed["EventSourceMappings"] if one["UUID"] != self._second_mapping)
        return mapping

    def _state(self):
        mapping = self._mapping()
        return f"{mapping['State']}, {mapping.get('LastProcessingResult')}"
