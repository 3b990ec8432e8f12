"""MWAA's web server: the login with a web token, then Airflow's own API, over TLS."""

import secrets
import ssl
from collections.abc import Callable
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import parse_qs

import trustme
from urllib3.exceptions import HTTPError

from headrace_cli.local.airflow_api import AirflowApi
from headrace_cli.local.loopback import HOST, Request, Response, Server
from headrace_cli.local.startable import Startable

WEB_TOKEN_SECONDS = 60
SESSION_SECONDS = 12 * 3600


class WebServer(Startable):
    """Its certificate comes from a throw-away authority, which only processes given `certificate` trust."""

    def __init__(self, folder: Path, api: AirflowApi, clock: Callable[[], float]) -> None:
        self.certificate = folder.resolve() / "authority.pem"
        self.address = ""
        self._api = api
        self._login_path = "/pluginsv2/aws_mwaa/login" if api.major_version >= 3 else "/aws_mwaa/login"
        self._token_expiries: dict[str, float] = {}
        self._session_expiries: dict[str, float] = {}
        self._clock = clock
        self._server: Server | None = None

    def start(self) -> None:
        authority = trustme.CA()
        self.certificate.parent.mkdir(parents=True, exist_ok=True)
        self.certificate.write_bytes(authority.cert_pem.bytes())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(HOST).configure_cert(tls)
        self._server = Server(self._answer, tls)
        self.address = self._server.address

    def stop(self) -> None:
        if self._server:
            self._server.stop()

    def new_token(self) -> str:
        token = secrets.token_hex(16)
        self._token_expiries[token] = self._clock() + WEB_TOKEN_SECONDS
        return token

    def _answer(self, request: Request) -> Response:
        try:
            if request.target.endswith("/aws_mwaa/login"):
                return self._log_in(request)
            return self._forward(request)
        except HTTPError:
            return Response(502, b"Bad Gateway")

    def _log_in(self, request: Request) -> Response:
        if (request.method, request.target) != ("POST", self._login_path):
            return Response(404, b"Not Found")
        token = parse_qs(request.body.decode()).get("token", [""])[0]
        if self._token_expiries.pop(token, 0) <= self._clock():
            return Response(403, b"Forbidden")
        session = secrets.token_hex(16)
        self._session_expiries[session] = self._clock() + SESSION_SECONDS
        cookie = f"_token={session}" if self._api.major_version >= 3 else f"session={session}"
        return Response(200, headers={"Set-Cookie": f"{cookie}; Path=/; Secure; HttpOnly"})

    def _forward(self, request: Request) -> Response:
        session = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._api.major_version < 3:
            cookie = SimpleCookie(request.headers.get("Cookie", "")).get("session")
            session = cookie.value if cookie else ""
        authorization = self._api.authorization() if self._clock() < self._session_expiries.get(session, 0) else None
        answer = self._api.send(request.method, request.target, request.body or None, authorization)
        return Response(answer.status, answer.data, {"Content-Type": answer.headers.get("Content-Type", "text/plain")})
