"""A project with the checkout's app.py and cdk.json, and npm's CDK CLI on it: for ministack and for AWS alike."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from headrace_cdk import names
from headrace_cdk.deployed import find_routes
from tests.infra.support import ROOT, write_route


class Project:
    """Two routes, from a stream and from a queue, into one FIFO queue. All names begin with the deployment's."""

    def __init__(self, folder, deployment, environment, client, **settings):
        self.folder, self.deployment, self.client = folder, deployment, client
        self.stream, self.source_queue, self.sink_queue = (f"{deployment}-{end}" for end in ("in", "in", "out.fifo"))
        folder.mkdir(exist_ok=True)
        shutil.copy(ROOT / "app.py", folder)
        config = json.loads((ROOT / "cdk.json").read_text())
        config["context"] |= {
            f"headrace:{key}": value for key, value in (settings | {"deployment": deployment}).items()
        }
        (folder / "cdk.json").write_text(json.dumps(config))
        self.environment = environment | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CDK_HOME": str(folder / ".cdk"),
            "CDK_DISABLE_CLI_TELEMETRY": "true",
            "CDK_DISABLE_VERSION_CHECK": "true",
        }

    def write_routes(self, start="TRIM_HORIZON", **stream_tables):
        sink = {"type": "AwsSqs", "queue_name": self.sink_queue}
        stream = {"type": "Kinesis", "stream_name": self.stream, "create": True, "shard_iterator_type": start}
        queue = {"type": "Sqs", "queue_name": self.source_queue, "create": True}
        write_route(self.folder / "routes", "smoke_stream", stream, sink | {"create": True}, **stream_tables)
        write_route(self.folder / "routes", "smoke_queue", queue, sink)

    def cdk(self, *arguments, succeeds=True):
        return self._run([ROOT / "node_modules/.bin/cdk", "--no-notices", "--no-color", *arguments], succeeds)

    def headrace(self, *arguments):
        return self._run([sys.executable, "-m", "headrace_cli", *arguments], succeeds=True)

    def _run(self, command, succeeds):
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    def deploy(self, *options, succeeds=True):
        return self.cdk("deploy", "--all", "--require-approval=never", "--concurrency=2", *options, succeeds=succeeds)

    def destroy(self):
        return self.cdk("destroy", "--all", "--force", "--app=cdk.out")

    def routes(self):
        found = find_routes(self.client("cloudformation"))
        return {route.name: route for route in found if route.deployment == self.deployment}

    def put_on_stream(self, records):
        for record in records:
            self.client("kinesis").put_record(StreamName=self.stream, PartitionKey="key", Data=json.dumps(record))

    def put_on_queue(self, records):
        url = self.routes()["smoke_queue"].source_queue_url
        for record in records:
            self.client("sqs").send_message(QueueUrl=url, MessageBody=json.dumps(record))

    def receive(self, count, seconds):
        """Until `count` have come and the queue is empty, so that a repeat shows."""
        sqs, url = self.client("sqs"), self.routes()["smoke_stream"].sink_queue_url("main")
        received, deadline = [], time.monotonic() + seconds
        while time.monotonic() < deadline:
            batch = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=2).get("Messages", [])
            for message in batch:
                received.append(json.loads(message["Body"]))
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
            if not batch and len(received) >= count:
                break
        return received

    def check_delivery(self, seconds):
        from_stream, from_queue = ([{"from": source, "n": n} for n in range(12)] for source in ("stream", "queue"))
        self.put_on_stream(from_stream)
        self.put_on_queue(from_queue)
        received = self.receive(24, seconds)
        assert [record for record in received if record["from"] == "stream"] == from_stream
        assert sorted((r for r in received if r["from"] == "queue"), key=lambda record: record["n"]) == from_queue

    def delete_what_is_retained(self, account, region):
        """Whatever of it exists: a deployment that failed leaves only a part."""
        dynamodb, kinesis, s3, sqs = map(self.client, ("dynamodb", "kinesis", "s3", "sqs"))
        for url in sqs.list_queues(QueueNamePrefix=f"{self.deployment}-").get("QueueUrls", []):
            sqs.delete_queue(QueueUrl=url)
        table, bucket = names.table(self.deployment), names.bucket(self.deployment, account, region)
        with suppress(kinesis.exceptions.ResourceNotFoundException):
            kinesis.delete_stream(StreamName=self.stream)
        with suppress(dynamodb.exceptions.ResourceNotFoundException):
            dynamodb.update_table(TableName=table, DeletionProtectionEnabled=False)
            dynamodb.get_waiter("table_exists").wait(TableName=table)
            dynamodb.delete_table(TableName=table)
        with suppress(s3.exceptions.NoSuchBucket):
            for page in s3.get_paginator("list_object_versions").paginate(Bucket=bucket):
                for version in page.get("Versions", []) + page.get("DeleteMarkers", []):
                    s3.delete_object(Bucket=bucket, Key=version["Key"], VersionId=version["VersionId"])
            s3.delete_bucket(Bucket=bucket)
