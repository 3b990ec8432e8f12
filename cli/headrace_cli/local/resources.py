"""Creates what a route names, and says how to point the route at it."""

from typing import Any

from headrace.route import model
from headrace_cli.local.aws import REGION
from headrace_cli.local.broker import Broker
from headrace_cli.local.emulator import Emulator
from headrace_cli.local.errors import StandInError
from headrace_cli.local.inlet import Inlet

AIRFLOW_SECRET = "headrace/local-airflow"


def create_source(route: model.Route, emulator: Emulator, broker: Broker, shards: int) -> Inlet:
    source = route.source
    for decoder in source.decode:
        if isinstance(decoder, model.ExtendedDecoder):
            for bucket in decoder.buckets:
                emulator.create_bucket(bucket)
    if isinstance(source, model.KinesisSource):
        emulator.create_stream(source.stream, shards)
        return Inlet("stream", emulator.url, (source.stream,))
    if isinstance(source, model.SqsSource):
        # The shortest visibility timeout that Lambda accepts, so that failed messages come back soon.
        return Inlet("queue", emulator.url, (emulator.create_queue(source.queue, route.function.timeout_seconds),))
    for topic in source.topics:
        broker.create_topic(topic)
    return Inlet("topic", broker.address, source.topics)


def source_overrides(inlet: Inlet) -> dict[str, Any]:
    return _queue_keys("sqs_queue", inlet.names[0]) | {"region_name": None} if inlet.kind == "queue" else {}


def create_sink(sink: model.SinkConfig, emulator: Emulator, airflow_url: str | None) -> dict[str, Any]:
    """Returns the keys to override."""
    if isinstance(sink, model.AwsSqsSink):
        return _queue_keys("queue_url", emulator.create_queue(sink.queue)) | {"region": REGION}
    if isinstance(sink, model.AwsS3Sink):
        emulator.create_bucket(sink.bucket)
        return {"region": REGION}
    if airflow_url is None:
        raise StandInError(f"The sink {sink.name!r} needs Airflow, and this stand-in has none.")
    if not sink.url:
        return {}
    without_tls = {"root_ca_secret": None} if airflow_url.startswith("http://") else {}
    return {"url": airflow_url, "secret": AIRFLOW_SECRET, **without_tls}


def _queue_keys(url_key: str, url: str) -> dict[str, Any]:
    return {url_key: url, "queue_name": None, "create": None}


def not_emulated(route: model.Route) -> list[str]:
    """What the route needs that the stand-in cannot make up."""
    notes = []
    for decoder in route.source.decode:
        if not isinstance(decoder, model.SchemaDecoder) or decoder.schema:
            continue
        if decoder.framing == "glue":
            notes.append("the local Glue registry is empty; name a schema file in `schema` to run this route here")
        elif decoder.secret:
            notes.append(f"the schema registry's login is unknown; create the secret {decoder.secret} in the emulator")
        else:
            notes.append(f"schemas come from the real registry at {decoder.registry_url}")
    return notes
