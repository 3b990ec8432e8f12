"""Logging in to a web server, and finding out its version on the way."""

import base64
import json
import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

from headrace.airflow.answers import is_page_of, major_version_in
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow, or_not_now
from headrace.model.services import Http, HttpResponse, Services
from headrace.sinks.airflow_config import AirflowSink

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_JSON = {"Accept": "application/json", "Content-Type": "application/json"}
GATEWAY_FIX = 'a gateway may need "headers" in the sink\'s secret'


@dataclass(frozen=True)
class Session:
    url: str
    major: int
    headers: Mapping[str, str] = field(repr=False)
    http: Http = field(repr=False)

    def call(self, method: str, path: str, body: bytes | None, deadline: Deadline) -> HttpResponse:
        """`path` omits `/api/vN`."""
        # A cached listing would hide an event from the read-back.
        headers = {**self.headers, **_JSON, "Cache-Control": "no-cache"}
        deadline.check()
        return self.http(method, f"{self.url}/api/v{self.major - 1}{path}", headers, body)

    def authorized(self, value: str) -> "Session":
        return replace(self, headers={**self.headers, "Authorization": value})


Login = Callable[[Deadline], Session]


def log_in_with_secret(config: AirflowSink, services: Services, deadline: Deadline) -> Session:
    url, name = config.url or "", config.secret or ""
    secret = _object(services.secret(name))
    login, headers = _credentials(secret, name), _gateway_headers(secret, name)
    http: Http = services.http
    if config.root_ca_secret:
        http = partial(http, ca=_certificates(config.root_ca_secret, services))

    probed: list[tuple[Session, int]] = []
    for major in (3, 2):
        session = Session(url, major, headers, http)
        if "token" in login:
            session = session.authorized(f"Bearer {login['token']}")
        response = session.call("GET", "/version", None, deadline)
        if response.status == 200 and major_version_in(_object(response.body)) == major:
            return _log_in(session, login, name, deadline)
        probed.append((session, response.status))

    # A gateway can keep the version to itself. Then it is the one in which the login works.
    guarded = [(session, status) for session, status in probed if status < 404]
    for session, _ in guarded:
        if working := _working_login(session, login, name, deadline):
            return working
    if "token" in login and probed[0][1] in (401, 403):
        return probed[0][0]  # The token may be good for nothing but the route's own calls.
    raise NotNow(
        f"{url} answered {(guarded or probed)[0][1]} when asked for Airflow's version, and no login worked; "
        f"check the sink's url and the secret {name}; {GATEWAY_FIX}"
    )


def _working_login(session: Session, login: dict[str, str], name: str, deadline: Deadline) -> Session | None:
    try:
        session = _log_in(session, login, name, deadline)
    except _LoginRefused:
        return None
    if session.major == 3 and "token" not in login:
        return session  # Airflow 2 issues no tokens.
    dags = session.call("GET", "/dags?limit=1", None, deadline)
    return session if is_page_of("dags", _object(dags.body)) else None


class _LoginRefused(NotNow):
    """The answer to a login held no token."""


def _log_in(session: Session, login: dict[str, str], name: str, deadline: Deadline) -> Session:
    if "token" in login:
        return session
    if session.major == 2:
        pair = base64.b64encode(f"{login['username']}:{login['password']}".encode()).decode()
        return session.authorized(f"Basic {pair}")
    deadline.check()
    response = session.http(
        "POST", f"{session.url}/auth/token", {**session.headers, **_JSON}, json.dumps(login).encode()
    )
    token = _object(response.body).get("access_token")
    if not token or not isinstance(token, str):
        raise _LoginRefused(
            f"{session.url} answered {response.status} to the login, with no token; check the user in the secret {name}"
        )
    return session.authorized(f"Bearer {token}")


def log_in_to_mwaa(environment: str, services: Services, deadline: Deadline) -> Session:
    status = 0
    for major, path, cookie in ((3, "/pluginsv2/aws_mwaa/login", "_token"), (2, "/aws_mwaa/login", "session")):
        deadline.check()
        with or_not_now(f"MWAA gave no web login token for {environment}"):
            login = services.aws("mwaa", retry=False).create_web_login_token(Name=environment)
            url, form = f"https://{login['WebServerHostname']}", urlencode({"token": login["WebToken"]}).encode()
        deadline.check()
        response = services.http("POST", url + path, {"Content-Type": "application/x-www-form-urlencoded"}, form)
        status = response.status
        if status < 400 and (value := response.cookies.get(cookie)):
            headers = {"Authorization": f"Bearer {value}"} if major == 3 else {"Cookie": f"session={value}"}
            return Session(url, major, headers, services.http)
    raise NotNow(f"MWAA's web server answered {status} to the login; check airflow_role and the function's network")


def _credentials(secret: dict[str, Any], name: str) -> dict[str, str]:
    texts = {key: value for key, value in secret.items() if isinstance(value, str)}
    if texts.get("token"):
        return {"token": texts["token"].strip()}
    if "username" in texts and "password" in texts:
        return {"username": texts["username"], "password": texts["password"]}
    raise NotNow(f'the secret {name} must be JSON with "username" and "password", or with "token"')


def _gateway_headers(secret: dict[str, Any], name: str) -> dict[str, str]:
    headers = secret.get("headers") or {}
    if not isinstance(headers, dict) or not all(isinstance(value, str) for value in headers.values()):
        raise NotNow(f'"headers" in the secret {name} must be an object of strings, such as {{"X-Api-Key": "..."}}')
    if "authorization" in map(str.lower, headers):
        raise NotNow(f'"headers" in the secret {name} cannot hold Authorization, which carries Airflow\'s own login')
    return {key: value.strip() for key, value in headers.items()}


def _certificates(name: str, services: Services) -> str:
    text = services.secret(name)
    pem = "\n".join(_CERTIFICATE.findall(str(_object(text).get("certificate", text))))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, TypeError, ValueError):
        raise NotNow(
            f'the secret {name} must hold a CA\'s certificate: PEM text with line breaks, or JSON with "certificate"'
        ) from None
    return pem


def _object(text: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
