"""A schema registry for both sides: Confluent's serializers register in it, and the decoders read it over HTTP."""

import base64
import json
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext

from headrace.model.services import HttpResponse

URL = "https://registry.example.com"


class Registry:
    def __init__(self):
        self.client = SchemaRegistryClient.new_client({"url": "mock://"})
        self.requests = []
        self.proto_texts = {}
        """By file name. A real registry turns the descriptors that serializers send back into text."""

    def __call__(self, method, url, headers, body=None):
        self.requests.append((method, url, headers))
        try:
            match [unquote(part) for part in urlsplit(url).path.split("/")[1:]]:
                case ["schemas", "ids", number]:
                    schema = self.client.get_schema(int(number))
                case ["schemas", "guids", guid]:
                    schema = self.client.get_schema_by_guid(guid)
                case ["subjects", subject, "versions", version]:
                    schema = self.client.get_version(subject, int(version)).schema
        except Exception:
            return HttpResponse(404, b'{"error_code": 40403, "message": "Schema not found"}', {})
        answer = schema.to_dict()
        if schema.schema_type == "PROTOBUF":
            descriptor = base64.b64decode(schema.schema_str)
            answer["schema"] = self.proto_texts[descriptor[2 : 2 + descriptor[1]].decode()]
        return HttpResponse(200, json.dumps(answer).encode(), {})


def value_context():
    return SerializationContext("orders", MessageField.VALUE, [])
