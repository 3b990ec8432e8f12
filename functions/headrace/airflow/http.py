"""Airflow's own web server, behind a plain URL or MWAA's web login."""

import json
import sys
from typing import Any
from urllib.parse import urlencode

import msgspec

from headrace.airflow.logins import Login, Session
from headrace.airflow.transport import Query, Reply
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow, OutcomeUnknown
from headrace.model.services import Services


class HttpTransport:
    longest_path = sys.maxsize

    def __init__(self, login: Login, services: Services) -> None:
        self._login = login
        self._http = services.http
        self._session: Session | None = None

    def major_version(self, deadline: Deadline) -> int:
        return self._current(deadline).major

    def forget(self) -> None:
        self._session = None

    def request(self, method: str, path: str, query: Query, body: object, deadline: Deadline) -> Reply:
        content = None if body is None else msgspec.json.encode(body)
        target = f"{path}?{urlencode(query)}" if query else path
        was_fresh = self._session is None
        reply = self._send(method, target, content, deadline)
        if reply.status in (401, 403) and not was_fresh:
            # A refused request was not stored, so this is no repeat.
            reply = self._send(method, target, content, deadline)
        return reply

    def _send(self, method: str, target: str, content: bytes | None, deadline: Deadline) -> Reply:
        session = self._current(deadline)
        headers = {**session.headers, "Accept": "application/json", "Content-Type": "application/json"}
        deadline.check()
        response = self._http(method, f"{session.url}/api/v{session.major - 1}{target}", headers, content)
        if response.status in (401, 403):
            self._session = None
        # An accepted POST echoes the whole event, which nobody reads.
        wanted = method == "GET" or response.status >= 300
        return Reply(response.status, _json(response.body) if wanted else None, len(response.body))

    def _current(self, deadline: Deadline) -> Session:
        session = self._session
        if session is None:
            try:
                session = self._session = self._login(deadline)
            except OutcomeUnknown as error:
                raise NotNow(f"logging in to Airflow failed: {error}") from error
        return session


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None
