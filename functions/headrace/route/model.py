"""The typed route: one model for the function, the constructs and the command."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,47}\Z"

Name = Annotated[str, Meta(pattern=NAME_PATTERN, description="up to 48 letters, digits, _ and -")]
Text = Annotated[str, Meta(min_length=1)]
Region = Annotated[str, Meta(pattern=r"^[a-z]{2,4}(-[a-z]+)+-\d+\Z", description='a Region such as "us-east-1"')]
QueueUrl = Annotated[
    str,
    Meta(
        pattern=r"^https?://[^/\s@]+/\d{12}/[A-Za-z0-9_-]{1,80}(\.fifo)?\Z",
        description='a queue URL such as "https://sqs.us-east-1.amazonaws.com/123456789012/orders"',
    ),
]
QueueName = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9_-]+(\.fifo)?\Z",
        max_length=80,
        description="a queue name of A-Z, a-z, 0-9, _ and -, ending in .fifo for a FIFO queue",
    ),
]
StreamName = Annotated[
    str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,128}\Z", description="a stream name of A-Z, a-z, 0-9, _, . and -")
]
StreamArn = Annotated[
    str,
    Meta(
        pattern=r"^arn:[a-z-]+:kinesis:[a-z0-9-]+:\d{12}:stream/[A-Za-z0-9_.-]+\Z",
        description='a stream ARN such as "arn:aws:kinesis:us-east-1:123456789012:stream/orders"',
    ),
]
ClusterArn = Annotated[
    str,
    Meta(
        pattern=r"^arn:[a-z-]+:kafka:[a-z0-9-]+:\d{12}:cluster/[^/\s]+/[^/\s]+\Z",
        description='a cluster ARN such as "arn:aws:kafka:us-east-1:123456789012:cluster/name/uuid"',
    ),
]
Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,249}\Z", description='a topic name such as "payments"')]
Broker = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]+:\d{1,5}\Z", description='a broker such as "b1.internal:9092"')]
Secret = Annotated[
    str,
    Meta(pattern=r"^[A-Za-z0-9/_+=.@:!-]+\Z", description="the name or ARN of a Secrets Manager secret, not its value"),
]
HttpUrl = Annotated[
    str,
    Meta(
        pattern=r"^https?://[^/\s@?#]+(/[^\s?#]*)?\Z",
        description='a URL such as "https://airflow.example.com", without a user or password (those go in `secret`)',
    ),
]
DottedPath = Annotated[
    str,
    Meta(pattern=r"^[^\W\d]\w*(\.[^\W\d]\w*)+\Z", description='a function in dot notation, such as "checks.is_paid"'),
]
JmesPath = Annotated[str, Meta(min_length=1, description="a JMESPath expression over data, key and headers")]
StartingPosition = Literal["TRIM_HORIZON", "LATEST", "AT_TIMESTAMP"]


def region_of_queue(url: str | None) -> str | None:
    found = re.match(r"https://sqs\.([a-z0-9-]+)\.amazonaws\.com", url or "")
    return found[1] if found else None


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """A table with a `type` key."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


# Decoders

PlainDecoderName = Literal[
    "base64",
    "gzip",
    "zstd",
    "lines",
    "json_array",
    "cloudwatch_logs",
    "sns",
    "s3_event",
    "eventbridge",
    "dynamodb",
    "sqs_extended",
]


class SchemaDecoder(Table, frozen=True, kw_only=True):
    framing: Literal["none", "confluent", "glue"] = "none"
    schema: Text | None = None
    """A schema file, relative to the route file."""
    registry_url: HttpUrl | None = None
    """Confluent's registry."""
    secret: Secret | None = None
    registry: Text | None = None
    """The name of the Glue registry, which the function may then read."""


class AvroDecoder(SchemaDecoder, frozen=True, kw_only=True, tag="avro"):
    pass


class ProtobufDecoder(SchemaDecoder, frozen=True, kw_only=True, tag="protobuf"):
    message: Text | None = None


class ExtendedDecoder(Table, frozen=True, kw_only=True, tag="sqs_extended"):
    buckets: tuple[Text, ...] = ()
    """The only buckets into which pointers are followed."""


DecoderConfig = PlainDecoderName | AvroDecoder | ProtobufDecoder | ExtendedDecoder


# Sources


class Source(Table, frozen=True, kw_only=True):
    batch_size: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    batch_window_seconds: Annotated[int, Meta(ge=0, le=300)] | None = None
    decode: tuple[DecoderConfig, ...] = ()
    generation: Annotated[int, Meta(ge=1)] = 1


class KinesisSource(Source, frozen=True, kw_only=True, tag="Kinesis"):
    stream_name: StreamName | None = None
    stream_arn: StreamArn | None = None
    region_name: Region | None = None
    shard_iterator_type: StartingPosition = "TRIM_HORIZON"
    timestamp: datetime | None = None
    create: bool = False

    @property
    def stream(self) -> str:
        return self.stream_name or (self.stream_arn or "").rpartition("/")[2]


class SqsSource(Source, frozen=True, kw_only=True, tag="Sqs"):
    sqs_queue: QueueUrl | None = None
    queue_name: QueueName | None = None
    region_name: Region | None = None
    max_concurrency: Annotated[int, Meta(ge=2, le=1000)] | None = None
    message_filtering: Literal["literal", "jsonpath", "jsonpath-ext"] | None = None
    message_filtering_match_values: tuple[Any, ...] | None = None
    message_filtering_config: Text | None = None
    create: bool = False

    @property
    def queue(self) -> str:
        return self.queue_name or (self.sqs_queue or "").rpartition("/")[2]

    @property
    def fifo(self) -> bool:
        return self.queue.endswith(".fifo")


class KafkaSource(Source, frozen=True, kw_only=True, tag="Kafka"):
    topics: Annotated[tuple[Topic, ...], Meta(min_length=1)]
    cluster_arn: ClusterArn | None = None
    bootstrap_servers: tuple[Broker, ...] = ()
    group_id: Text | None = None
    auth: Literal["iam", "scram", "scram-256", "plain", "mtls", "none"] | None = None
    """`scram` is SCRAM-SHA-512. Unset means `scram` with a secret, else `iam` on MSK and `none` elsewhere."""
    secret: Secret | None = None
    root_ca_secret: Secret | None = None
    subnet_ids: tuple[Text, ...] = ()
    security_group_ids: tuple[Text, ...] = ()
    starting_position: StartingPosition = "TRIM_HORIZON"
    timestamp: datetime | None = None
    provisioned_pollers: Annotated[int, Meta(ge=1, le=2000)] | None = None
    apply_function: DottedPath | None = None
    apply_function_args: tuple[Any, ...] = ()
    apply_function_kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def authentication(self) -> str:
        return self.auth or ("scram" if self.secret else "iam" if self.cluster_arn else "none")

    def consumer_group(self, route_name: str, topic: str) -> str:
        return self.group_id or f"headrace-{route_name}-{topic}"


SourceConfig = KinesisSource | SqsSource | KafkaSource


# Filters


class WhereFilter(Table, frozen=True, kw_only=True, tag="Where"):
    expression: JmesPath


class MapFilter(Table, frozen=True, kw_only=True, tag="Map"):
    expression: JmesPath


class PythonFilter(Table, frozen=True, kw_only=True, tag="Python"):
    function: DottedPath
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)


class RollbackBufferFilter(Table, frozen=True, kw_only=True, tag="RollbackBuffer"):
    min_depth: Annotated[int, Meta(ge=0, le=10_000)]


FilterConfig = WhereFilter | MapFilter | PythonFilter | RollbackBufferFilter


# Sinks


class Sink(Table, frozen=True, kw_only=True):
    name: Name = "main"
    where: JmesPath | None = None


class AirflowSink(Sink, frozen=True, kw_only=True):
    mwaa_environment: (
        Annotated[str, Meta(pattern=r"^[A-Za-z][\w-]{0,79}\Z", description='an environment name such as "analytics"')]
        | None
    ) = None
    auth: Literal["invoke", "web_login"] = "invoke"
    airflow_role: Text = "Op"
    url: HttpUrl | None = None
    secret: Secret | None = None
    root_ca_secret: Secret | None = None
    max_event_bytes: Annotated[int, Meta(ge=1000, le=4_000_000)] = 1_000_000
    settle_seconds: Annotated[float, Meta(ge=1, le=900)] = 30


class AirflowAssetSink(AirflowSink, frozen=True, kw_only=True, tag="AirflowAsset"):
    asset: Text
    batch: bool = False
    wake: bool | None = None
    when_paused: Literal["hold", "deliver"] = "hold"
    repost: bool = False
    """Whether an event that only some consumers missed is posted again for them."""

    def one_event_per_record(self, source: SourceConfig) -> bool:
        return isinstance(source, KafkaSource) and not self.batch


class AirflowDagRunSink(AirflowSink, frozen=True, kw_only=True, tag="AirflowDagRun"):
    dag_id: Annotated[str, Meta(pattern=r"^[\w.-]{1,250}\Z", description='a DAG id such as "load_orders"')]
    per: Literal["batch", "record"] = "batch"


class AwsSqsSink(Sink, frozen=True, kw_only=True, tag="AwsSqs"):
    region: Region | None = None
    queue_url: QueueUrl | None = None
    queue_name: QueueName | None = None
    group_id: Text = "oura-sink"
    group_by: JmesPath | None = None
    ordering: Literal["strict", "batched"] = "strict"
    format: Literal["json", "text"] = "json"
    create: bool = False

    @property
    def queue(self) -> str:
        return self.queue_name or (self.queue_url or "").rpartition("/")[2]

    @property
    def fifo(self) -> bool:
        return self.queue.endswith(".fifo")


class AwsS3Sink(Sink, frozen=True, kw_only=True, tag="AwsS3"):
    region: Region | None = None
    bucket: Annotated[
        str, Meta(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]\Z", description='a bucket name such as "acme-blocks"')
    ]
    prefix: Annotated[str, Meta(max_length=512)] = ""
    create: bool = False


SinkConfig = AirflowAssetSink | AirflowDagRunSink | AwsSqsSink | AwsS3Sink


class Function(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    timeout_seconds: Annotated[int, Meta(ge=3, le=900)] = 30
    memory_mb: Annotated[int, Meta(ge=128, le=10_240)] | None = None
    subnet_ids: tuple[Text, ...] = ()
    security_group_ids: tuple[Text, ...] = ()
    kms_keys: tuple[Text, ...] = ()


class Route(msgspec.Struct, frozen=True, kw_only=True):
    name: Name
    source: SourceConfig
    sinks: tuple[SinkConfig, ...]
    filters: tuple[FilterConfig, ...] = ()
    function: Function = Function()
    folder: str = "."
    """Where the route file lies: the user's modules and schema files are found from here."""
