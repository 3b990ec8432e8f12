"""The old names of the configs. Import each from its component instead: this module loads them all."""

from headrace.config.queues import region_of_queue
from headrace.config.table import Table
from headrace.config.values import NAME_PATTERN, Name
from headrace.decoders.config import (
    AvroDecoder,
    DecoderConfig,
    ExtendedDecoder,
    PlainDecoderName,
    ProtobufDecoder,
    SchemaDecoder,
)
from headrace.filters.map.config import MapFilter
from headrace.filters.python.config import PythonFilter
from headrace.filters.rollback_buffer.config import RollbackBufferFilter
from headrace.filters.where.config import WhereFilter
from headrace.route.components import AnyFilter as FilterConfig
from headrace.route.components import AnySink as SinkConfig
from headrace.route.components import AnySource as SourceConfig
from headrace.route.route import Function, Route
from headrace.sinks.airflow_asset.config import AirflowAssetSink
from headrace.sinks.airflow_config import AirflowSink
from headrace.sinks.airflow_dag_run.config import AirflowDagRunSink
from headrace.sinks.aws_s3.config import AwsS3Sink
from headrace.sinks.aws_sqs.config import AwsSqsSink
from headrace.sinks.config import SinkConfig as Sink
from headrace.sources.config import SourceConfig as Source
from headrace.sources.kafka.config import KafkaSource
from headrace.sources.kinesis.config import KinesisSource
from headrace.sources.sqs.config import SqsSource

__all__ = [
    "NAME_PATTERN",
    "AirflowAssetSink",
    "AirflowDagRunSink",
    "AirflowSink",
    "AvroDecoder",
    "AwsS3Sink",
    "AwsSqsSink",
    "DecoderConfig",
    "ExtendedDecoder",
    "FilterConfig",
    "Function",
    "KafkaSource",
    "KinesisSource",
    "MapFilter",
    "Name",
    "PlainDecoderName",
    "ProtobufDecoder",
    "PythonFilter",
    "RollbackBufferFilter",
    "Route",
    "SchemaDecoder",
    "Sink",
    "SinkConfig",
    "Source",
    "SourceConfig",
    "SqsSource",
    "Table",
    "WhereFilter",
    "region_of_queue",
]
