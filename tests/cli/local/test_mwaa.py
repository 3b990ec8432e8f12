"""The MWAA front as botocore sees it, before a scripted web server."""

import json
import time

import pytest
import urllib3
from botocore.exceptions import ClientError

from headrace_cli.local.airflow_api import AirflowApi
from headrace_cli.local.aws import Clients
from headrace_cli.local.loopback import Response, Server, json_response
from headrace_cli.local.mwaa import MwaaFront


def scripted_airflow(request):
    match request.target.rpartition("/")[2]:
        case "token":
            return json_response(201, {"access_token": "jwt"})
        case "conflict":
            return json_response(409, {"detail": "exists"})
        case "broken":
            return Response(500, b"Internal Server Error")
        case "large":
            return json_response(200, "x" * 6_000_001)
        case "slow":
            time.sleep(3)
    echo = {"target": request.target, "body": request.body.decode(), "as": request.headers["Authorization"]}
    return json_response(200, echo)


@pytest.fixture
def make(tmp_path):
    server = Server(scripted_airflow)
    yield lambda major=3, **options: MwaaFront(
        tmp_path, AirflowApi(f"http://{server.address}", major, "user", "word"), ["analytics"], **options
    )
    server.stop()


def refusal(front, path, name="analytics"):
    with pytest.raises(ClientError) as caught:
        Clients(front.url)("mwaa").invoke_rest_api(Name=name, Path=path, Method="GET")
    return caught.value.response


def test_a_call_reaches_airflow_under_its_api_prefix(make):
    with make() as front:
        answer = Clients(front.url)("mwaa").invoke_rest_api(
            Name="analytics", Path="/dags", Method="POST", QueryParameters={"paused": True}, Body={"a": None}
        )
    assert answer["RestApiStatusCode"] == 200
    assert answer["RestApiResponse"] == {
        "target": "/api/v2/dags?paused=true",
        "body": '{"a": null}',
        "as": "Bearer jwt",
    }


@pytest.mark.parametrize(
    ("path", "code", "http_status", "airflow_status"),
    [
        ("/conflict", "RestApiClientException", 400, 409),
        ("/broken", "RestApiServerException", 400, 500),
        ("/" + "x" * 64, "ValidationException", 400, None),
        ("/large", "InternalServerException", 500, None),
        ("/slow", "InternalServerException", 500, None),
    ],
)
def test_airflows_errors_and_mwaas_limits_come_back_as_mwaa_gives_them(make, path, code, http_status, airflow_status):
    with make(timeout_seconds=1) as front:
        response = refusal(front, path)
    assert response["Error"]["Code"] == code
    assert response["ResponseMetadata"]["HTTPStatusCode"] == http_status
    assert response.get("RestApiStatusCode") == airflow_status


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("analytics", {"Method": "GET"}),
        ("analytics", {"Path": "", "Method": "GET"}),
        ("analytics", {"Path": "/dags", "Method": "HEAD"}),
        ("analytics", {"Path": "/dags", "Method": "GET", "QueryParameters": "limit=1"}),
        ("analytics", {"Path": "/dags", "Method": "POST", "Body": [1]}),
        ("analytics", {"Path": "/dags", "Method": "POST", "Body": {"n": float("nan")}}),
        ("7analytics", {"Path": "/dags", "Method": "GET"}),
        ("a" * 81, {"Path": "/dags", "Method": "GET"}),
    ],
)
def test_a_call_outside_the_model_is_refused(make, name, call):
    """The function turns botocore's own checks off."""
    with make() as front:
        answer = urllib3.request("POST", f"{front.url}/restapi/{name}", body=json.dumps(call), retries=False)
    assert (answer.status, answer.headers.get("x-amzn-ErrorType")) == (400, "ValidationException")


def test_the_ten_seconds_are_for_the_whole_call(make):
    readings = iter(range(0, 1000, 11))
    with make(clock=lambda: next(readings)) as front:
        assert refusal(front, "/dags")["Error"]["Code"] == "InternalServerException"


def test_an_unknown_environment_is_not_found(make):
    with make() as front:
        assert refusal(front, "/dags", name="other")["Error"]["Code"] == "ResourceNotFoundException"


def test_the_eleventh_call_in_a_second_is_throttled(make):
    now = [0.0]
    with make(clock=lambda: now[0]) as front:
        mwaa = Clients(front.url)("mwaa")
        for _ in range(10):
            mwaa.invoke_rest_api(Name="analytics", Path="/dags", Method="GET")
        assert refusal(front, "/dags")["Error"]["Code"] == "ThrottlingException"
        now[0] += 1
        mwaa.invoke_rest_api(Name="analytics", Path="/dags", Method="GET")
    assert front.answers == {"ok": 11, "ThrottlingException": 1}


@pytest.mark.parametrize(
    ("major", "path", "other_path", "cookie"),
    [
        (3, "/pluginsv2/aws_mwaa/login", "/aws_mwaa/login", "_token="),
        (2, "/aws_mwaa/login", "/pluginsv2/aws_mwaa/login", "session="),
    ],
)
def test_a_web_token_logs_in_once_over_tls(make, major, path, other_path, cookie):
    with make(major) as front:
        grant = Clients(front.url)("mwaa").create_web_login_token(Name="analytics")
        https = urllib3.PoolManager(ca_certs=front.environment["SSL_CERT_FILE"])
        wrong, first, second = (
            https.request("POST", f"https://{grant['WebServerHostname']}{target}", body=f"token={grant['WebToken']}")
            for target in (other_path, path, path)
        )
    assert (wrong.status, first.status, second.status) == (404, 200, 403)
    assert first.headers["Set-Cookie"].startswith(cookie)


@pytest.mark.parametrize(("major", "path"), [(3, "/pluginsv2/aws_mwaa/login"), (2, "/aws_mwaa/login")])
def test_a_web_token_lasts_a_minute_and_its_session_twelve_hours(make, major, path):
    now = [1.0]
    with make(major, clock=lambda: now[0]) as front:
        late, prompt = (Clients(front.url)("mwaa").create_web_login_token(Name="analytics") for _ in range(2))
        https = urllib3.PoolManager(ca_certs=front.environment["SSL_CERT_FILE"])
        url = f"https://{late['WebServerHostname']}"
        cookie = https.request("POST", url + path, body=f"token={prompt['WebToken']}").headers["Set-Cookie"]
        pair = cookie.partition(";")[0]
        headers = {"Authorization": f"Bearer {pair.partition('=')[2]}"} if major == 3 else {"Cookie": pair}
        now[0] += 61
        assert https.request("POST", url + path, body=f"token={late['WebToken']}").status == 403
        assert https.request("GET", f"{url}/dags", headers=headers).json()["as"]
        now[0] += 12 * 3600
        assert https.request("GET", f"{url}/dags", headers=headers).json()["as"] is None
