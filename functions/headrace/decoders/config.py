"""The entries of a source's `decode`: a name, or a table for a decoder that has keys."""

from collections.abc import Iterator
from typing import Annotated, Literal

from headrace.config.table import Error, Needs, Remark, Table
from headrace.config.values import HttpUrl, Secret, Text, tidied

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
    """How a record names its schema. With `confluent`, a schema id stands before the value or in the header
    `__value_schema_id`. With `glue`, the record begins with Glue's header, and may be compressed with zlib. With
    `none`, the record is only the value."""
    schema: Text | None = None
    """The path of a schema file, from the route file's folder. It is Avro's JSON, a `.proto` file, or the output of
    `protoc --include_imports --descriptor_set_out`. It is required unless a registry is used."""
    registry_url: Annotated[HttpUrl, tidied(lambda url: url.strip().rstrip("/"))] | None = None
    """The address of a schema registry that has Confluent's API, such as "https://registry.example.com". References
    to other subjects are followed."""
    secret: Secret | None = None
    """The login for `registry_url`. The secret has JSON with `username` and `password`, or with `token`."""
    registry: Text | None = None
    """The name of the Glue registry that schemas must come from. With `framing = "glue"`, Glue is asked unless the
    table has a `schema` and no `registry`."""

    @property
    def asks_glue(self) -> bool:
        return self.framing == "glue" and bool(self.registry or not self.schema)

    @property
    def needs(self) -> Needs:
        return Needs(("glue",) * self.asks_glue + ("secretsmanager",) * bool(self.secret), extras=(self.type,))

    def check(self) -> Iterator[Remark]:
        if not self.schema and self.framing == "none":
            yield Error("schema", 'is missing; name a schema file, or set framing = "confluent" or "glue"')
        if not self.schema and self.framing == "confluent" and not self.registry_url:
            yield Error("registry_url", "is missing; give the registry's URL, or a schema file in `schema`")


class AvroDecoder(SchemaDecoder, frozen=True, kw_only=True, tag="avro"):
    """Turns an Avro record into JSON."""


class ProtobufDecoder(SchemaDecoder, frozen=True, kw_only=True, tag="protobuf"):
    """Turns a Protobuf message into JSON."""

    message: Text | None = None
    """For Protobuf only, the type in `schema` that every record is read as. It is required if the file has several
    types and the records have no framing. A framed record names its own type."""


class ExtendedDecoder(Table, frozen=True, kw_only=True, tag="sqs_extended"):
    """Replaces the pointer that an SQS extended client sent with the S3 object that it points to."""

    buckets: tuple[Text, ...] = ()
    """The only buckets into which pointers are followed. A deployed route needs at least one, because the function
    is allowed to read only these."""

    @property
    def needs(self) -> Needs:
        return Needs(services=("s3",))


DecoderConfig = PlainDecoderName | AvroDecoder | ProtobufDecoder | ExtendedDecoder


def with_defaults(decoder: DecoderConfig) -> DecoderConfig:
    """The table that a bare name stands for, if that decoder has keys."""
    return ExtendedDecoder() if decoder == "sqs_extended" else decoder


def decoder_needs(decoder: DecoderConfig) -> Needs:
    decoder = with_defaults(decoder)
    return Needs(extras=("zstd",) * (decoder == "zstd")) if isinstance(decoder, str) else decoder.needs


def schema_file(decoder: DecoderConfig) -> str | None:
    return decoder.schema if isinstance(decoder, SchemaDecoder) else None
