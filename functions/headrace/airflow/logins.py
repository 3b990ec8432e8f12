"""Logging in to a web server, and finding out its version on the way."""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow, or_not_now
from headrace.model.services import Services


@dataclass(frozen=True)
class Session:
    url: str
    major: int
    headers: Mapping[str, str] = field(repr=False)


Login = Callable[[Deadline], Session]


def log_in_with_secret(url: str, secret_name: str, services: Services, deadline: Deadline) -> Session:
    secret = _credentials(secret_name, services)
    major = _major_version(url, services, deadline)
    if token := secret.get("token"):
        return Session(url, major, {"Authorization": f"Bearer {token.strip()}"})
    if major == 2:
        pair = base64.b64encode(f"{secret['username']}:{secret['password']}".encode()).decode()
        return Session(url, major, {"Authorization": f"Basic {pair}"})
    deadline.check()
    body = json.dumps({"username": secret["username"], "password": secret["password"]}).encode()
    response = services.http("POST", f"{url}/auth/token", {"Content-Type": "application/json"}, body)
    if not (token := _object(response.body).get("access_token")):
        raise NotNow(f"Airflow answered {response.status} to the login; check the user in the secret {secret_name}")
    return Session(url, major, {"Authorization": f"Bearer {token}"})


def log_in_to_mwaa(environment: str, services: Services, deadline: Deadline) -> Session:
    status = 0
    for major, path, cookie in ((3, "/pluginsv2/aws_mwaa/login", "_token"), (2, "/aws_mwaa/login", "session")):
        deadline.check()
        with or_not_now(f"MWAA gave no web login token for {environment}"):
            login = services.aws("mwaa", retry=False).create_web_login_token(Name=environment)
        url = f"https://{login['WebServerHostname']}"
        form = urlencode({"token": login["WebToken"]}).encode()
        deadline.check()
        response = services.http("POST", url + path, {"Content-Type": "application/x-www-form-urlencoded"}, form)
        status = response.status
        if status < 400 and (value := response.cookies.get(cookie)):
            headers = {"Authorization": f"Bearer {value}"} if major == 3 else {"Cookie": f"session={value}"}
            return Session(url, major, headers)
    raise NotNow(f"MWAA's web server answered {status} to the login; check airflow_role and the function's network")


def _credentials(secret_name: str, services: Services) -> dict[str, str]:
    secret = {key: value for key, value in _object(services.secret(secret_name)).items() if isinstance(value, str)}
    if not secret.get("token") and not ("username" in secret and "password" in secret):
        raise NotNow(f'the secret {secret_name} must be JSON with "username" and "password", or with "token"')
    return secret


def _major_version(url: str, services: Services, deadline: Deadline) -> int:
    status = 0
    for major in (3, 2):
        deadline.check()
        response = services.http("GET", f"{url}/api/v{major - 1}/version", {"Accept": "application/json"})
        status = response.status
        if (status == 200 and "version" in _object(response.body)) or status in (401, 403):
            return major
    raise NotNow(f"{url} answered {status} when asked for Airflow's version; check the sink's url")


def _object(text: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
