"""The state bucket. Every call may be repeated, and raises NotNow when it fails."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from headrace.model.errors import aws_code, or_not_now
from headrace.model.services import Services

if TYPE_CHECKING:
    from types_boto3_s3.type_defs import ListObjectsV2OutputTypeDef, ListObjectsV2RequestTypeDef


class Bucket:
    def __init__(self, services: Services) -> None:
        self._aws = services.aws
        self.name = services.bucket

    def put(self, key: str, body: bytes) -> None:
        with or_not_now("the state bucket cannot be written"):
            self._aws("s3").put_object(Bucket=self.name, Key=key, Body=body)

    def get(self, key: str) -> bytes | None:
        with or_not_now("the state bucket cannot be read"):
            try:
                return self._aws("s3").get_object(Bucket=self.name, Key=key)["Body"].read()
            except Exception as error:
                if aws_code(error) == "NoSuchKey":
                    return None
                raise

    def delete(self, key: str) -> None:
        with or_not_now("an object in the state bucket cannot be deleted"):
            self._aws("s3").delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix: str) -> Iterator[str]:
        for page in self._pages({"Bucket": self.name, "Prefix": prefix}):
            yield from (entry["Key"] for entry in page.get("Contents", []))

    def folders(self, prefix: str) -> Iterator[str]:
        for page in self._pages({"Bucket": self.name, "Prefix": prefix, "Delimiter": "/"}):
            yield from (entry["Prefix"] for entry in page.get("CommonPrefixes", []))

    def _pages(self, query: "ListObjectsV2RequestTypeDef") -> Iterator["ListObjectsV2OutputTypeDef"]:
        while True:
            with or_not_now("the state bucket cannot be listed"):
                page = self._aws("s3").list_objects_v2(**query)
            yield page
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]
