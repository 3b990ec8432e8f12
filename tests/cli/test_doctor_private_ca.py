"""`doctor` reaches an Airflow behind a private CA as the function does."""

import json
import ssl

import trustme

from headrace_cli.local.loopback import HOST, Response, Server
from tests.cli.support import headrace, write_route
from tests.fakes.airflow_fronts import PASSWORD, WebServer


def test_doctor_trusts_the_sinks_private_ca(aws):
    def serve(request):
        reply = WebServer(aws.airflow).request(request.method, request.target, request.headers, request.body or None)
        return Response(reply.status, reply.body)

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST).configure_cert(tls)
    aws.airflow.add_dag("load")
    aws.emulator.create_stream(aws.name, 1)
    aws.emulator.create_secret("login", json.dumps({"username": "headrace", "password": PASSWORD}))
    aws.emulator.create_secret("ca", authority.cert_pem.bytes().decode())
    server = Server(serve, tls)
    try:
        write_route(
            f'[source]\ntype = "Kinesis"\nstream_name = "{aws.name}"',
            f'[sink]\ntype = "AirflowDagRun"\ndag_id = "load"\nurl = "https://{server.address}"',
            'secret = "login"\nroot_ca_secret = "ca"',
        )
        assert "the DAG load is unpaused" in headrace("doctor", "--json").stdout
    finally:
        server.stop()
