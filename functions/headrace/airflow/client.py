"""Requests to Airflow, and which outcome each answer means. A POST is repeated only after throttling."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from headrace.airflow.http import HttpTransport
from headrace.airflow.logins import log_in_to_mwaa, log_in_with_secret
from headrace.airflow.mwaa import MwaaTransport
from headrace.airflow.pace import Pace
from headrace.airflow.transport import Query, Reply, Transport
from headrace.model import counters
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, NotNow, OutcomeUnknown
from headrace.model.services import Services
from headrace.route.model import AirflowSink

_GET_ATTEMPTS = 3
_FIRST_PAGE = 8
_LARGEST_PAGE = 100
_PAGE_BYTES = 3_000_000
_FAILURES_OF_THE_SMALLEST_PAGE = 5
_FIXES = {
    401: "check the login in the sink's secret; Airflow 2 needs the basic_auth backend",
    403: "the user or airflow_role needs the permissions of Airflow's Op role",
    404: "check that the asset or DAG exists and that its file imports",
}


class NotFound(NotNow):
    """Airflow answered 404."""


class Conflict(NotNow):
    """Airflow answered 409."""


class Client:
    def __init__(self, config: AirflowSink, services: Services) -> None:
        self.transport = _transport(config, services)
        self.pace = Pace(services.clock)
        self._count = services.count

    def major_version(self, deadline: Deadline) -> int:
        while True:
            try:
                if (major := self.transport.major_version(deadline)) is not None:
                    return major
            except OutcomeUnknown as error:
                raise NotNow(str(error)) from error
            self._throttled()
            self.pace.wait(deadline)

    def get(self, path: str, query: Query, deadline: Deadline) -> dict[str, Any]:
        attempt = 0
        while isinstance(reply := self._try_get(path, query, deadline), NotNow):
            attempt += 1
            if attempt == _GET_ATTEMPTS or not deadline.back_off(attempt - 1):
                raise reply
        return dict(reply.body)

    def listing(
        self, path: str, query: Query, key: str, deadline: Deadline, offset: int = 0, limit: int = _FIRST_PAGE
    ) -> Iterator[dict[str, Any]]:
        """Every entry, a page at a time. A page can pass MWAA's 6 MB or fail for one entry, so it shrinks."""
        failures = 0
        while True:
            reply = self._try_get(path, {**query, "limit": limit, "offset": offset}, deadline)
            if isinstance(reply, NotNow):
                failures += limit == 1
                if failures == _FAILURES_OF_THE_SMALLEST_PAGE or (failures and not deadline.back_off(failures - 1)):
                    raise reply
                limit = max(1, limit // 4)
                continue
            entries = reply.body[key]
            yield from entries
            offset += len(entries)
            if not entries or offset >= reply.body["total_entries"]:
                return
            failures = 0
            limit = max(1, min(_LARGEST_PAGE, limit * 4, _PAGE_BYTES * len(entries) // max(reply.size, 1)))

    def post(self, path: str, body: Callable[[], object], deadline: Deadline) -> None:
        """`body` is called just before each attempt, after any wait, and may raise NotNow."""
        reply = self._request("POST", path, {}, body, deadline)
        if 200 <= reply.status < 300:
            return
        if reply.status >= 500 or reply.status == 408:
            raise OutcomeUnknown(f"Airflow answered {reply.status} to a POST, which it may have stored")
        if reply.status == 413 or (reply.status == 422 and _blames_the_content(reply.body)):
            fix = "lower max_event_bytes, or raise the proxy's limit" if reply.status == 413 else "see the detail"
            raise BadRecord(f"Airflow answered {reply.status} to this record alone; {fix}", str(reply.body or ""))
        if reply.status == 404:
            self.transport.forget()
        raise _refusal(reply, path)

    def _try_get(self, path: str, query: Query, deadline: Deadline) -> Reply | NotNow:
        """Returns the failures that another try may cure, and raises the others."""
        try:
            reply = self._request("GET", path, query, lambda: None, deadline)
        except OutcomeUnknown as error:
            return NotNow(str(error))
        if reply.status == 200 and isinstance(reply.body, dict):
            return reply
        if reply.status == 404 and path.count("/") == 1:
            self.transport.forget()  # A collection is missing, so this is no longer the API version that we knew.
        if reply.status in _FIXES:
            raise _refusal(reply, path)
        return _refusal(reply, path)

    def _request(self, method: str, path: str, query: Query, body: Callable[[], object], deadline: Deadline) -> Reply:
        while True:
            self.pace.wait(deadline)
            reply = self.transport.request(method, path, query, body(), deadline)
            if reply.status != 429:
                if method == "POST":  # Look-ups come in short series, which would go stale if they were spaced.
                    self.pace.posted()
                return reply
            self._throttled()

    def _throttled(self) -> None:
        self._count(counters.THROTTLES, 1)
        self.pace.throttled()


def _transport(config: AirflowSink, services: Services) -> Transport:
    if config.url:
        return HttpTransport(partial(log_in_with_secret, config.url, config.secret or "", services), services)
    if config.auth == "web_login":
        return HttpTransport(partial(log_in_to_mwaa, config.mwaa_environment or "", services), services)
    return MwaaTransport(config.mwaa_environment or "", services)


def _refusal(reply: Reply, path: str) -> NotNow:
    message = f"Airflow answered {reply.status} for {path}"
    kind = {404: NotFound, 409: Conflict}.get(reply.status, NotNow)
    return kind(f"{message}; {_FIXES[reply.status]}" if reply.status in _FIXES else message)


def _blames_the_content(body: Any) -> bool:
    """A 422 that names only our own fields would come for every record, and must not make them all dead letters."""
    detail = body.get("detail") if isinstance(body, dict) else None
    if not isinstance(detail, list):
        return True
    places = [entry.get("loc") or [] for entry in detail if isinstance(entry, dict)]
    return not places or any(len(place) < 2 or place[1] in ("extra", "conf") for place in places)
