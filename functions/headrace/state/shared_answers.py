"""An answer that one invocation got from a throttled service, kept briefly for all the others."""

import json
from contextlib import suppress
from typing import Any

from headrace.model.identity import Scope
from headrace.model.services import Services
from headrace.state import keys
from headrace.state.checkpoint import number

_VERSION = 2
_KEPT_SECONDS = 3600


class SharedAnswer:
    """Only ever a shortcut, so it fails silently."""

    def __init__(self, services: Services, scope: Scope) -> None:
        self._services = services
        self._key = {"pk": {"S": keys.shared_answer_item(scope)}}

    def read(self) -> Any:
        with suppress(Exception):
            item = self._services.aws("dynamodb").get_item(TableName=self._services.table, Key=self._key)["Item"]
            return json.loads(item["answer"]["S"]) if item["version"] == number(_VERSION) else None
        return None

    def write(self, answer: object) -> None:
        expires_at = int(self._services.clock.now()) + _KEPT_SECONDS
        item = {"version": number(_VERSION), "answer": {"S": json.dumps(answer)}, "expires_at": number(expires_at)}
        with suppress(Exception):
            self._services.aws("dynamodb").put_item(TableName=self._services.table, Item=self._key | item)
