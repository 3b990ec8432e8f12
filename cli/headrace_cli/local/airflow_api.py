"""The local Airflow's REST API, for the MWAA front and for whoever inspects a run."""

import base64
import json
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import urllib3

from headrace_cli.local.errors import StandInError

_TOKEN_SECONDS = 3600
_PAGE = 100


class AirflowApi:
    def __init__(self, url: str, major_version: int, username: str, password: str) -> None:
        self.url = url
        self.major_version = major_version
        self.prefix = "/api/v2" if major_version >= 3 else "/api/v1"
        self.login = {"username": username, "password": password}
        self._http = urllib3.PoolManager(maxsize=32, retries=False)
        self._lock = threading.Lock()
        self._token = ""
        self._token_expires = 0.0

    def token(self) -> str:
        """An access token of Airflow 3."""
        with self._lock:
            if time.time() > self._token_expires:
                response = self._http.request("POST", f"{self.url}/auth/token", json=self.login, timeout=30)
                if response.status >= 300:
                    raise StandInError(f"Airflow refused its own user's login with status {response.status}.")
                self._token, self._token_expires = response.json()["access_token"], time.time() + _TOKEN_SECONDS
            return self._token

    def authorization(self) -> str:
        if self.major_version >= 3:
            return f"Bearer {self.token()}"
        return "Basic " + base64.b64encode(":".join(self.login.values()).encode()).decode()

    def send(
        self, method: str, target: str, body: bytes | None, authorization: str | None, seconds: float = 60
    ) -> urllib3.BaseHTTPResponse:
        """One request as it is. Raises urllib3's HTTPError if no answer comes."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": authorization} if authorization else {})
        return self._http.request(method, self.url + target, body=body, headers=headers, timeout=seconds)

    def target(self, path: str, query: Mapping[str, object]) -> str:
        spelled = {key: json.dumps(value) if isinstance(value, bool) else value for key, value in query.items()}
        return self.prefix + path + (f"?{urlencode(spelled, doseq=True)}" if query else "")

    def call(self, method: str, path: str, body: object = None, **query: object) -> Any:
        """The JSON answer for a path such as `/dags`. Raises StandInError for all but success."""
        encoded = None if body is None else json.dumps(body).encode()
        try:
            response = self.send(method, self.target(path, query), encoded, self.authorization())
        except urllib3.exceptions.HTTPError as error:
            raise StandInError(f"Airflow did not answer {method} {path}: {error}") from error
        if response.status >= 300:
            raise StandInError(f"Airflow answered {method} {path} with {response.status}: {response.data[:300]!r}")
        return response.json() if response.data else None

    def listing(self, path: str, key: str, **query: object) -> list[Any]:
        """Every page of a collection."""
        items: list[Any] = []
        while True:
            page = self.call("GET", path, limit=_PAGE, offset=len(items), **query)[key]
            items += page
            if len(page) < _PAGE:
                return items

    def set_paused(self, dag_id: str, paused: bool) -> None:
        self.call("PATCH", f"/dags/{dag_id}", {"is_paused": paused}, update_mask="is_paused")
