"""Whatever stands between the function and Airflow: proxies, gateways, and MWAA's API."""

import json
import ssl

import pytest
import trustme

from headrace.airflow.client import Client, NotFound
from headrace.function import RouteFunction
from headrace.live import PooledHttp
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.model.services import HttpResponse
from headrace.route import RouteError, load_route
from headrace.sinks.airflow_asset.config import AirflowAssetSink
from headrace.testing import kafka_event, kinesis_event
from headrace_cli.local.loopback import HOST, Response, Server
from tests.fakes.airflow_fronts import PASSWORD, Gateway, http_response, mwaa_error, mwaa_refusal
from tests.fakes.world import FUNCTION_NAME
from tests.function.routes import (
    ASSET,
    ASSET_NAME,
    ASSET_SINK,
    DAG_RUN,
    DONE,
    KAFKA,
    KINESIS,
    LIST_EVENTS,
    MWAA,
    POST_EVENT,
    POST_RUN,
    SWEEP,
    URL,
    both_airflows,
    failed,
    in_asset,
    in_runs,
)

RUN_SINK = DAG_RUN.removesuffix(MWAA)
LOGIN = {"username": "headrace", "password": PASSWORD}
PAGE = "<html>Down for maintenance</html>"
FOREIGN = [
    (200, PAGE),
    (200, {"status": "ok", "id": "r-17", "version": "1.4", "access_token": 7, "total_entries": 0}),
    (200, {"id": True, "timestamp": 17, "dag_run_id": "another", "version": 3, "asset_events": ["x"]}),
    (202, [1]),
    (204, None),
    (302, PAGE),
    (404, PAGE),
    (404, {"detail": "Not Found"}),
    (404, {"type": "about:blank", "title": "Not Found", "status": 404, "detail": "No static resource"}),
    (409, {"message": "A deployment is under way"}),
    (422, PAGE),
    (422, {"errors": [{"loc": ["body", "extra"]}]}),
]
foreign_answers = pytest.mark.parametrize(("status", "body"), FOREIGN, ids=lambda value: str(value)[:24])
both_ways = pytest.mark.parametrize("way", [URL, MWAA], ids=["url", "mwaa"])
both_sinks = pytest.mark.parametrize(
    ("sink", "post"), [(ASSET_SINK, POST_EVENT), (RUN_SINK, POST_RUN)], ids=["asset", "run"]
)


def answer(way, status, body):
    if way == URL:
        return HttpResponse(status, body.encode(), {}) if isinstance(body, str) else http_response(status, body)
    return mwaa_error(status, body) if status >= 400 else {"RestApiStatusCode": status, "RestApiResponse": body}


def in_airflow(world):
    return in_asset(world) + [value for run in in_runs(world) for value in run]


def client_of(world, way):
    keys = {"url": "https://airflow.invalid", "secret": "login"} if way == URL else {"mwaa_environment": "analytics"}
    client = Client(AirflowAssetSink(asset=ASSET_NAME, **keys), world.services())
    return client, Deadline(world.clock, world.clock.now() + 60, 60)


@foreign_answers
@both_ways
@both_sinks
@pytest.mark.parametrize("stored", [False, True], ids=["dropped", "stored"])
def test_a_foreign_answer_to_a_post_loses_and_repeats_nothing(world, deploy, sink, post, way, status, body, stored):
    function = deploy(KINESIS, sink, way)
    world.fail(post, answer(way, status, body), times=-1, stored=stored)
    assert failed(function(kinesis_event([1, 2]))) == ([] if stored else [0])
    world.heal()
    world.clock.sleep(120)
    assert function(kinesis_event([1, 2])) == DONE
    assert (in_airflow(world), world.dead_letters()) == ([1, 2], [])


@both_ways
@pytest.mark.parametrize("detail", ["Blocked by policy", {"policy": 7}, [], [{"loc": ["body"]}, {"loc": 7}, 7]])
def test_a_422_that_does_not_blame_the_content_makes_no_dead_letter(world, deploy, way, detail):
    world.fail(POST_EVENT, answer(way, 422, {"detail": detail}), times=-1)
    assert failed(deploy(KINESIS, ASSET_SINK, way)(kinesis_event([1]))) == [0]
    assert world.dead_letters() == []


def test_a_value_that_airflows_database_refuses_is_a_dead_letter(world, deploy):
    world.fail(POST_RUN, mwaa_error(422, {"detail": {"reason": "Value rejected by database", "statement": "hidden"}}))
    assert deploy(KINESIS, DAG_RUN)(kinesis_event([1])) == DONE
    assert len(world.dead_letters()) == 1


@foreign_answers
@both_ways
@pytest.mark.parametrize(
    ("sink", "post", "listing"),
    [(ASSET_SINK, POST_EVENT, LIST_EVENTS), (RUN_SINK, POST_RUN, "GET /dags/consumer/dagRuns")],
    ids=["asset", "run"],
)
def test_a_foreign_answer_is_no_empty_read_back(world, deploy, sink, post, listing, way, status, body):
    function = deploy(KINESIS, sink, way)
    world.fail(post, answer(way, 504, PAGE), stored=True)
    world.fail(listing, answer(way, status, body), times=-1)
    for _ in range(2):
        assert failed(function(kinesis_event([1]))) == [0]
        world.clock.sleep(120)
    world.heal()
    assert function(kinesis_event([1])) == DONE
    assert (in_airflow(world), len(world.called(post))) == ([1], 1)


@foreign_answers
@pytest.mark.parametrize(
    ("way", "call"),
    [*((way, call) for way in (URL, MWAA) for call in ("GET /version", "GET /assets")), (URL, "POST /auth/token")],
)
def test_a_foreign_answer_before_the_post_leaves_the_records_and_names_its_status(
    world, deploy, way, call, status, body
):
    function = deploy(KINESIS, ASSET_SINK, way)
    for name in (call, "GET /dags", *["POST /auth/token"] * (call == "GET /version")):
        world.fail(name, answer(way, status, body), times=-1)
    assert failed(function(kinesis_event([1]))) == [0]
    assert f" {status} " in str(world.log)
    assert "maintenance</html>" not in str(world.log)
    world.heal()
    assert function(kinesis_event([1])) == DONE
    function(SWEEP)
    assert (in_asset(world), world.dead_letters()) == ([1], [])


@foreign_answers
@both_ways
@pytest.mark.parametrize(
    "path",
    [
        "/version",
        "/assets/events",
        "/assets/1/queuedEvents",
        "/dags/consumer",
        "/dags/consumer/details",
        "/dags/consumer/dagRuns/ours",
        "/dags/consumer/datasets/queuedEvent",
    ],
)
def test_a_foreign_answer_is_neither_an_object_nor_its_absence(world, path, way, status, body):
    client, deadline = client_of(world, way)
    client.major_version(deadline)
    world.fail(f"GET {path}", answer(way, status, body), times=-1)
    with pytest.raises(NotNow) as caught:
        client.get(path, {}, deadline)
    assert not isinstance(caught.value, NotFound)


@both_airflows
@both_ways
def test_airflows_own_404_is_absence(world, way):
    client, deadline = client_of(world, way)
    with pytest.raises(NotFound):
        client.get("/dags/missing", {}, deadline)


@both_ways
def test_a_post_returns_the_events_id_and_time_without_its_payload(world, way):
    client, deadline = client_of(world, way)
    body = {"asset_id": world.airflow.assets[ASSET_NAME]["id"], "extra": {"payload": 1}}
    accepted = client.post("/assets/events", lambda: body, deadline)
    assert accepted == {key: world.airflow.events[0][key] for key in ("id", "timestamp")}


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (mwaa_error(400, {"detail": "Dag with dag_id: 'consumer' has import errors"}), "has import errors"),
        (
            mwaa_error(
                400, {"detail": "Invalid input for param payload: {'name': 'Zoë Quill'} is not of type 'array'"}
            ),
            "Invalid input for param payload … is not of type array",
        ),
        (
            mwaa_error(400, {"detail": "Invalid input for param payload: 'Zo\\xeb\\nQUILL 41111111...' is too long"}),
            "is too long",
        ),
        (
            mwaa_error(422, {"detail": [{"loc": ["body", "logical_date"], "msg": "Field required", "input": "Quill"}]}),
            "logical_date Field required",
        ),
        (
            mwaa_refusal("ValidationException", "Value Zoë Quill, 4111111111111111 at 'body' exceeds 65536 bytes"),
            "at body exceeds 65536 bytes",
        ),
    ],
)
def test_the_reason_for_a_refusal_is_logged_without_the_record(world, deploy, error, cause):
    world.fail(POST_RUN, error, times=-1)
    function = deploy(KAFKA, "provisioned_pollers = 1", DAG_RUN)
    assert failed(function(kafka_event(["Zoë\nQuill 4111111111111111"]))) == [0]
    assert json.dumps(cause)[1:-1] in str(world.log)
    assert [word for word in ("zo", "quill", "41111") if word in str(world.log).lower()] == []


def test_mwaas_reason_for_refusing_a_look_up_is_logged(world, deploy):
    world.fail("GET /assets", mwaa_refusal("ValidationException", "Environment is in state UPDATING"), times=-1)
    assert failed(deploy(KINESIS, ASSET)(kinesis_event([1]))) == [0]
    assert "ValidationException: Environment is in state UPDATING" in str(world.log)


@both_airflows
@pytest.mark.parametrize("refusal", [302, 401, 403])
@pytest.mark.parametrize("login", ["password", "token"])
@pytest.mark.parametrize("version", ["needs a login", "is closed"])
def test_a_gateway_that_guards_the_version(world, deploy, refusal, login, version):
    def admits(path, headers):
        if path.endswith("/version") and version == "is closed":
            return False
        return path == "/auth/token" or airflow.knows(headers)

    airflow = world.web_server
    world.web_server = Gateway(airflow, admits, refusal)
    if login == "token":
        world.secret = json.dumps({"token": world.airflow.issue_token()})
    assert deploy(KINESIS, ASSET_SINK, URL)(kinesis_event([1])) == DONE
    assert in_asset(world) == [1]


def test_a_gateway_that_opens_only_the_dags_runs_to_a_token(world, deploy):
    world.web_server = Gateway(world.web_server, lambda path, headers: "/dagRuns" in path, 403)
    world.secret = json.dumps({"token": world.airflow.issue_token()})
    assert deploy(KINESIS, RUN_SINK, URL)(kinesis_event([1])) == DONE
    assert in_runs(world) == [[1]]


@both_airflows
@pytest.mark.parametrize("refusal", [302, 403])
def test_a_gateway_with_a_path_prefix_and_a_header_of_its_own_that_is_rotated(world, deploy, refusal):
    key = ["hunter2"]
    world.web_server = Gateway(world.web_server, lambda _, headers: headers.get("X-Key") == key[0], refusal, "/team/a")
    function = deploy(KINESIS, ASSET_SINK, URL.replace(".invalid", ".invalid/team/a/"))
    assert failed(function(kinesis_event([1]))) == [0]
    assert r"\"headers\"" in str(world.log)
    for number, key[0] in enumerate(["hunter2", "hunter3"]):
        world.secret = json.dumps(LOGIN | {"headers": {"X-Key": key[0]}})
        world.clock.sleep(120)
        assert function(kinesis_event([number], start=number)) == DONE
    assert in_asset(world) == [0, 1]
    assert "hunter" not in str(world.log)


@pytest.mark.parametrize("headers", ["hunter2", {"X-Key": 7}, {"authorization": "hunter2"}])
def test_wrong_headers_in_the_secret_are_named_and_not_shown(world, deploy, headers):
    world.secret = json.dumps(LOGIN | {"headers": headers})
    assert failed(deploy(KINESIS, ASSET_SINK, URL)(kinesis_event([1]))) == [0]
    assert r"\"headers\" in the secret airflow/login" in str(world.log)
    assert "hunter2" not in str(world.log)


class TestPrivateCa:
    @pytest.fixture
    def authority(self):
        return trustme.CA()

    @pytest.fixture
    def secrets(self):
        return {"login": json.dumps(LOGIN)}

    @pytest.fixture
    def start(self, world, authority, secrets, tmp_path):
        def serve(request):
            reply = world.web_server.request(request.method, request.target, request.headers, request.body or None)
            return Response(reply.status, reply.body)

        def start(*keys):
            url = f'url = "https://{server.address}"\nsecret = "login"'
            (tmp_path / "orders.toml").write_text("\n".join([KINESIS, ASSET_SINK, url, *keys]))
            services = world.services(http=PooledHttp(30), secret=secrets.__getitem__)
            function = RouteFunction(load_route(tmp_path / "orders.toml"), services)
            return lambda event: function.invoke(event, 30, FUNCTION_NAME)

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(HOST).configure_cert(tls)
        server = Server(serve, tls)
        yield start
        server.stop()

    @pytest.mark.parametrize("form", [str, lambda pem: json.dumps({"certificate": pem}), lambda pem: f"\ufeffÄ\n{pem}"])
    def test_it_is_trusted_once_the_secret_holds_it(self, world, start, authority, secrets, form):
        secrets["ca"] = trustme.CA().cert_pem.bytes().decode()
        function = start('root_ca_secret = "ca"')
        assert failed(function(kinesis_event([1]))) == [0]
        secrets["ca"] = form(secrets["ca"] + authority.cert_pem.bytes().decode())
        assert function(kinesis_event([1])) == DONE
        assert in_asset(world) == [1]

    def test_without_it_the_advice_names_the_key(self, world, start):
        assert failed(start()(kinesis_event([1]))) == [0]
        assert "root_ca_secret" in str(world.log)

    @pytest.mark.parametrize(
        "text", ["hunter2", '{"certificate": 7}', "-----BEGIN CERTIFICATE-----\nhunter2\n-----END CERTIFICATE-----"]
    )
    def test_a_secret_without_a_certificate_is_named_and_not_shown(self, world, start, secrets, text):
        secrets["ca"] = text
        assert failed(start('root_ca_secret = "ca"')(kinesis_event([1]))) == [0]
        assert "the secret ca must hold" in str(world.log)
        assert "hunter2" not in str(world.log)

    @pytest.mark.parametrize("way", [MWAA, URL.replace("https", "http")])
    def test_it_needs_an_https_url(self, deploy, way):
        with pytest.raises(RouteError, match=r"root_ca_secret.*https://"):
            deploy(KINESIS, ASSET_SINK, way, 'root_ca_secret = "ca"')
