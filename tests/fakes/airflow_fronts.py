"""The two ways to the fake Airflow."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

from headrace.model.services import HttpResponse
from tests.fakes.errors import aws_error

PASSWORD = "correct horse"


def mwaa_error(status, body=None):
    """How MWAA passes on a status of Airflow's."""
    code = "RestApiServerException" if status >= 500 else "RestApiClientException"
    return aws_error(code, RestApiStatusCode=status, RestApiResponse=body or {})


def http_response(status, body=None, cookies=None):
    return HttpResponse(status, json.dumps(body).encode(), cookies or {})


class Mwaa:
    def __init__(self, airflow):
        self._airflow = airflow
        self.largest_response = 6_000_000

    def invoke_rest_api(self, **request):
        if len(request["Path"]) > 64:
            raise aws_error("ValidationException")
        query = request.get("QueryParameters", {})
        status, body = self._airflow.answer(request["Method"], request["Path"], query, request.get("Body"))
        if status >= 400:
            raise mwaa_error(status, body)
        text = json.dumps(body)
        if len(text) > self.largest_response:
            raise aws_error("ValidationException")
        metadata = {"HTTPHeaders": {"content-length": str(len(text))}}
        return {"RestApiStatusCode": status, "RestApiResponse": json.loads(text), "ResponseMetadata": metadata}

    def create_web_login_token(self, **request):
        return {"WebServerHostname": "airflow.invalid", "WebToken": "web-token"}


class WebServer:
    def __init__(self, airflow):
        self._airflow = airflow

    def request(self, method, url, headers, body):
        airflow, parts = self._airflow, urlsplit(url)
        if parts.path == "/auth/token" and airflow.major == 3:
            if json.loads(body)["password"] != PASSWORD:
                return http_response(401)
            return http_response(201, {"access_token": airflow.issue_token()})
        if parts.path == ("/pluginsv2/aws_mwaa/login" if airflow.major == 3 else "/aws_mwaa/login"):
            return http_response(302, cookies={"_token" if airflow.major == 3 else "session": airflow.issue_token()})
        if not (found := re.fullmatch(f"/api/v{airflow.major - 1}(/.*)", parts.path)):
            return http_response(404)
        login = headers.get("Authorization") or headers.get("Cookie", "")
        basic = airflow.major == 2 and login.startswith("Basic ")
        if found[1] != "/version" and not basic and not airflow.accepts(re.split("[ =]", login)[-1]):
            return http_response(401)
        return http_response(*airflow.answer(method, found[1], dict(parse_qsl(parts.query)), body and json.loads(body)))
