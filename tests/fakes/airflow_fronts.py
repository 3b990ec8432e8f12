"""The ways to the fake Airflow: MWAA's API, its own web server, and a gateway before that."""

import base64
import itertools
import json
import re
from collections import defaultdict, deque
from urllib.parse import parse_qsl, urlsplit

from headrace.model.services import HttpResponse
from headrace_cli.local.mwaa import CALLS_PER_SECOND, MAX_RESPONSE_BYTES, TIMEOUT_SECONDS, violation_in
from headrace_cli.local.mwaa_web import SESSION_SECONDS, WEB_TOKEN_SECONDS
from tests.fakes.errors import aws_error

PASSWORD = "correct horse"


def error_body(status, major=3):
    """What Airflow itself says with a status, in the form of its version."""
    if major == 2:
        link = "https://airflow.apache.org/docs/apache-airflow/2.11.2/stable-rest-api-ref.html#section/Errors"
        return {"detail": None, "status": status, "title": "Refused", "type": link}
    if status == 422:
        return {"detail": [{"type": "value_error", "loc": ["body", "extra"], "msg": "Value error"}]}
    return {"detail": {"reason": "Unique constraint violation"} if status == 409 else "The object was refused"}


def mwaa_error(status, body=None):
    """How MWAA passes on a status of Airflow's."""
    code = "RestApiServerException" if status >= 500 else "RestApiClientException"
    return aws_error(code, RestApiStatusCode=status, RestApiResponse=error_body(status) if body is None else body)


def mwaa_refusal(code, message, status=400):
    """An error of MWAA's own."""
    return aws_error(code, status, Error={"Code": code, "Message": message})


def http_response(status, body=None, cookies=None):
    return HttpResponse(status, json.dumps(body).encode(), cookies or {})


def _ask(airflow, method, path, query, body):
    status, answer = airflow.answer(method, path, query, body)
    return status, error_body(status, airflow.major) if status >= 400 and not answer else answer


class Mwaa:
    """With the limits of the local front. AWS does not say which error each gives, so the two differ on purpose."""

    def __init__(self, airflow):
        self._airflow = airflow
        self._clock = airflow._clock
        self._recent_calls = defaultdict(lambda: deque(maxlen=CALLS_PER_SECOND))
        self._web_tokens = itertools.count()
        self.largest_response = MAX_RESPONSE_BYTES

    def invoke_rest_api(self, **request):
        if violation := violation_in(request):
            raise mwaa_refusal("ValidationException", violation)
        began, recent = self._clock.now(), self._recent_calls[request["Name"]]
        if len(recent) == CALLS_PER_SECOND and began - recent[0] < 1:
            raise mwaa_refusal("ThrottlingException", "Rate exceeded", 429)
        recent.append(began)
        # They reach Airflow in a URL.
        query = {
            key: json.dumps(value) if isinstance(value, int) else value
            for key, value in request.get("QueryParameters", {}).items()
        }
        status, body = _ask(self._airflow, request["Method"], request["Path"], query, request.get("Body"))
        text = json.dumps(body)
        if self._clock.now() - began > TIMEOUT_SECONDS:
            raise mwaa_refusal("InternalServerException", "The web server did not answer in time", 500)
        if status >= 400:
            raise mwaa_error(status, body)
        if len(text) > self.largest_response:
            raise mwaa_refusal("ValidationException", "The response is too large")
        metadata = {"HTTPHeaders": {"content-length": str(len(text))}}
        return {"RestApiStatusCode": status, "RestApiResponse": json.loads(text), "ResponseMetadata": metadata}

    def create_web_login_token(self, **request):
        token = f"{next(self._web_tokens)}_{self._clock.now() + WEB_TOKEN_SECONDS}"
        return {"WebServerHostname": "airflow.invalid", "WebToken": token}


class WebServer:
    def __init__(self, airflow):
        self._airflow = airflow
        self._used_web_tokens = set()

    def request(self, method, url, headers, body):
        airflow, parts = self._airflow, urlsplit(url)
        if parts.path == "/auth/token" and airflow.major == 3:
            if json.loads(body)["password"] != PASSWORD:
                return http_response(401, error_body(401))
            return http_response(201, {"access_token": airflow.issue_token()})
        if parts.path == ("/pluginsv2/aws_mwaa/login" if airflow.major == 3 else "/aws_mwaa/login"):
            return self._web_login(dict(parse_qsl(body.decode()))["token"])
        if not (found := re.fullmatch(f"/api/v{airflow.major - 1}(/.*)", parts.path)):
            return http_response(404, {"error": "API route not found"})
        if found[1] != "/version" and not self.knows(headers):
            return http_response(401, error_body(401, airflow.major))
        return http_response(*_ask(airflow, method, found[1], dict(parse_qsl(parts.query)), body and json.loads(body)))

    def _web_login(self, token):
        airflow, now = self._airflow, self._airflow._clock.now()
        if token in self._used_web_tokens or now >= float(token.partition("_")[2]):
            return http_response(403)
        self._used_web_tokens.add(token)
        session = airflow.issue_token()
        airflow.tokens[session] = now + SESSION_SECONDS
        return http_response(302, cookies={"_token" if airflow.major == 3 else "session": session})

    def knows(self, headers):
        login = headers.get("Authorization") or headers.get("Cookie", "")
        if login.startswith("Basic "):
            return self._airflow.major == 2 and base64.b64decode(login[6:]).decode().endswith(f":{PASSWORD}")
        return self._airflow.accepts(re.split("[ =]", login)[-1])


class Gateway:
    """Serves the web server under `prefix`, and answers `refusal` to a request that `admits(path, headers)` denies."""

    def __init__(self, web_server, admits=lambda path, headers: True, refusal=401, prefix=""):
        self._web_server = web_server
        self._admits = admits
        self._refusal = refusal
        self._prefix = prefix

    def request(self, method, url, headers, body):
        parts = urlsplit(url)
        if not parts.path.startswith(f"{self._prefix}/"):
            return HttpResponse(404, b"<html>Not Found</html>", {})
        path = parts.path.removeprefix(self._prefix)
        if not self._admits(path, headers):
            return HttpResponse(self._refusal, b"<html>Sign in</html>", {})
        return self._web_server.request(method, parts._replace(path=path).geturl(), headers, body)
