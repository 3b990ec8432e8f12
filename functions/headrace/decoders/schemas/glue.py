"""AWS Glue's schema registry."""

from botocore.exceptions import BotoCoreError, ClientError

from headrace.decoders.schemas.registry import Definition, unknown_schema
from headrace.model.errors import BadRecord, NotNow, aws_code, describe
from headrace.model.services import Services


class GlueRegistry:
    def __init__(self, name: str | None, services: Services) -> None:
        self._name = name
        self._services = services

    def fetch(self, schema_id: str) -> Definition:
        try:
            version = self._services.aws("glue").get_schema_version(SchemaVersionId=schema_id)
        except (ClientError, BotoCoreError) as error:
            if aws_code(error) == "EntityNotFoundException":
                raise unknown_schema(schema_id) from None
            raise NotNow(f"Glue's schema registry cannot be read ({describe(error)}); check `registry`") from None
        if self._name and f":schema/{self._name}/" not in version["SchemaArn"]:
            raise BadRecord("the record's schema is in another Glue registry; check `registry`", version["SchemaArn"])
        return Definition(version["DataFormat"].lower(), version["SchemaDefinition"], {})
