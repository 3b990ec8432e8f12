"""The decoders of a route, in the order in which they run."""

from headrace.decoders.base import Decoder
from headrace.model.loading import load_type
from headrace.model.services import Services
from headrace.route.model import ExtendedDecoder, Route

_TYPES = {
    "base64": "base64_text.Base64",
    "gzip": "gzip.Gzip",
    "zstd": "zstd.Zstd",
    "lines": "lines.Lines",
    "json_array": "json_array.JsonArray",
    "cloudwatch_logs": "cloudwatch_logs.CloudWatchLogs",
    "sns": "sns.Sns",
    "s3_event": "s3_event.S3Event",
    "eventbridge": "eventbridge.EventBridge",
    "dynamodb": "dynamodb.DynamoDb",
    "sqs_extended": "sqs_extended.SqsExtended",
    "avro": "avro.Avro",
    "protobuf": "protobuf.Protobuf",
}


def build_decoders(route: Route, services: Services) -> list[Decoder]:
    """Reads schema files and calls no service. Raises NotNow for a missing library or an unusable schema file."""
    decoders: list[Decoder] = []
    for entry in route.source.decode:
        config = ExtendedDecoder() if entry == "sqs_extended" else entry
        if isinstance(config, str):
            decoders.append(load_type(__name__, _TYPES[config])())
        else:
            decoders.append(load_type(__name__, _TYPES[config.type])(config, route, services))
    return decoders
