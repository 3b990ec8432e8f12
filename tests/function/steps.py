"""Decoders and filters as a route builds them, without a sink."""

import time
from types import SimpleNamespace
from unittest.mock import Mock

import msgspec
import pytest
from hypothesis import HealthCheck, settings

from headrace import decoding
from headrace.decoders import build_decoders
from headrace.filters import build_filters, build_source_filters
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord
from headrace.model.identity import Lane
from headrace.model.record import Record, SourceRecord
from headrace.model.services import Services
from headrace.route import Route

KINESIS = {"type": "Kinesis", "stream_name": "orders"}
KAFKA = {"type": "Kafka", "topics": ["orders"]}
SQS = {"type": "Sqs", "queue_name": "orders.fifo"}

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=HealthCheck)


def make_route(source=KINESIS, *, filters=(), folder=".", **source_keys):
    sinks = [{"type": "AwsS3", "bucket": "out"}]
    route = {
        "name": "orders",
        "source": source | source_keys,
        "sinks": sinks,
        "filters": filters,
        "folder": str(folder),
    }
    return msgspec.convert(route, Route)


def make_services(**given):
    """A test that gives no `aws`, `http` or `secret` fails if one is used."""
    defaults = {name: lambda *_, name=name: pytest.fail(f"{name} was used") for name in ("aws", "http", "secret")}
    defaults |= {"clock": SimpleNamespace(now=time.time), "log": Mock(), "count": Mock()}
    return Services("state", "state", side_by_side=lambda work, inputs: list(map(work, inputs)), **defaults | given)


def make_record(data, *, key=None, headers=(), **raw):
    return Record(SourceRecord(Lane("source", "lane"), 1, "lane", 1700000000.5, raw), data, key, headers)


class Decoding:
    def __init__(self, *steps, folder=".", **services):
        self.services = make_services(**services)
        self._decoders = build_decoders(make_route(decode=steps, folder=folder), self.services)

    def records(self, data, **record):
        return decoding.decode([make_record(data, **record)], self._decoders, self.services.log)

    def __call__(self, data, **record):
        """The bytes of each record, or its verdict if it has one."""
        return [part.verdict or part.data for part in self.records(data, **record)]

    def reason(self, data, **record):
        [verdict] = self(data, **record)
        assert isinstance(verdict, BadRecord), verdict
        return verdict.reason


def run_filters(route, records, services=None):
    services = services or make_services()
    for step in (*build_source_filters(route, services), *build_filters(route, services)):
        records = step.apply(records, Deadline(services.clock, services.clock.now() + 30, 30))
    return records
