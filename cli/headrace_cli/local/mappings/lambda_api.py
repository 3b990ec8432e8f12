"""The one call of Lambda's API that the function makes: ListEventSourceMappings."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from headrace_cli.local.loopback import Request, Response, Server, json_response
from headrace_cli.local.startable import Startable


class LambdaApi(Startable):
    """`mappings_of` gives the mappings of a function, by its name."""

    def __init__(self, mappings_of: Callable[[str], list[dict[str, Any]]]) -> None:
        self._mappings_of = mappings_of
        self._server: Server | None = None

    @property
    def environment(self) -> dict[str, str]:
        assert self._server is not None, "Lambda's API is not running"
        return {"AWS_ENDPOINT_URL_LAMBDA": f"http://{self._server.address}"}

    def start(self) -> None:
        self._server = Server(self._answer)

    def stop(self) -> None:
        if self._server:
            self._server.stop()

    def _answer(self, request: Request) -> Response:
        target = urlsplit(request.target)
        if request.method != "GET" or not target.path.rstrip("/").endswith("/event-source-mappings"):
            message = f"The stand-in has no {request.method} {target.path}"
            return json_response(404, {"message": message}, {"x-amzn-ErrorType": "ResourceNotFoundException"})
        name = parse_qs(target.query).get("FunctionName", [""])[0]
        return json_response(200, {"EventSourceMappings": self._mappings_of(name)})
