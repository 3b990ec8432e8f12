"""Services that reach no network: the route's state is kept in memory, and every sink accepts all it is sent."""

import io
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NoReturn, cast

from headrace.model.errors import NotNow
from headrace.model.services import AwsClients, Services

_STATE_BUCKET = "state-bucket"


class Offline:
    """The clock, the log and every AWS client. Time stands still, so that a slow function meets no deadline."""

    def __init__(self) -> None:
        self.requests: list[dict[str, Any]] = []
        """What sinks have sent."""
        self.cause = ""
        """Why records last had to stay in the source."""
        self._time = time.time()
        self._objects: dict[str, bytes] = {}
        self._items: dict[str, dict[str, Any]] = {}
        self.services = Services(
            table="checkpoints",
            bucket=_STATE_BUCKET,
            clock=self,
            aws=cast(AwsClients, lambda *_, **__: self),
            http=_no_registry,
            secret=_no_registry,
            side_by_side=lambda work, inputs: [work(one) for one in inputs],
            log=self,
            count=lambda name, value: None,
        )

    def now(self) -> float:
        return self._time

    def sleep(self, seconds: float) -> None:
        self._time += seconds

    def random(self) -> float:
        return 0.5

    def warning(self, msg: object, *, extra: Mapping[str, object] | None = None) -> None:
        self.cause = str((extra or {}).get("cause", self.cause))

    info = error = warning

    # DynamoDB. It keeps the rollback buffer and forgets checkpoints, as sample events often repeat their ids.

    def update_item(self, **request: Any) -> dict[str, Any]:
        return {}

    transact_write_items = update_item

    def batch_get_item(self, **request: Any) -> dict[str, Any]:
        return {"Responses": {}}

    def get_item(self, **request: Any) -> dict[str, Any]:
        item = self._items.get(request["Key"]["pk"]["S"])
        return {"Item": item} if item else {}

    def put_item(self, **request: Any) -> None:
        self._items[request["Item"]["pk"]["S"]] = request["Item"]

    # S3

    def put_object(self, **request: Any) -> None:
        if request["Bucket"] == _STATE_BUCKET:
            self._objects[request["Key"]] = request["Body"]
        else:
            self.requests.append(request)

    def get_object(self, **request: Any) -> dict[str, Any]:
        if request["Bucket"] != _STATE_BUCKET or (body := self._objects.get(request["Key"])) is None:
            raise NotNow("a pointer's object is out of reach without AWS; try the object's content as the record")
        return {"Body": io.BytesIO(body), "ContentLength": len(body)}

    def delete_object(self, **request: Any) -> None:
        self._objects.pop(request["Key"], None)

    def list_objects_v2(self, **request: Any) -> dict[str, Any]:
        return {"Contents": [{"Key": key} for key in sorted(self._objects) if key.startswith(request["Prefix"])]}

    # SQS

    def get_queue_url(self, **request: Any) -> dict[str, Any]:
        return {"QueueUrl": request["QueueName"]}

    def get_queue_attributes(self, **request: Any) -> dict[str, Any]:
        return {}

    def send_message_batch(self, **request: Any) -> dict[str, Any]:
        entries = request["Entries"]
        self.requests += [{key: value for key, value in entry.items() if key != "Id"} for entry in entries]
        return {"Successful": entries}

    # Glue and MWAA

    def get_schema_version(self, **request: Any) -> NoReturn:
        _no_registry()

    def invoke_rest_api(self, **request: Any) -> dict[str, Any]:
        """An Airflow 3 that has whichever asset it is asked for."""
        answer: dict[str, Any]
        if body := request.get("Body"):
            self.requests.append(body["extra"] if "extra" in body else body["conf"])
            answer = {**body, "id": 1, "timestamp": datetime.fromtimestamp(self._time, UTC).isoformat()}
        else:
            name = request.get("QueryParameters", {}).get("name_pattern", "")
            answer = {"version": "3.3.2", "assets": [{"id": 1, "name": name, "uri": name}], "total_entries": 1}
        return {"RestApiStatusCode": 200, "RestApiResponse": answer}


def _no_registry(*_: object, **__: object) -> NoReturn:
    raise NotNow("the schema registry is out of reach without a network; name a schema file in the decoder's `schema`")
