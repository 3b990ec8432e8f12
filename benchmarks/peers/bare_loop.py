"""The least that a handler of JSON records does. The runtime has parsed the event."""

import base64
import json
from typing import Any


def handle(event: dict[str, Any], context: object) -> dict[str, Any]:
    ids = [json.loads(base64.b64decode(record["kinesis"]["data"]))["id"] for record in event["Records"]]
    return {"first": ids[0], "count": len(ids)}
