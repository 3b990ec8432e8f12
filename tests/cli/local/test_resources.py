"""Every route of the repository can be pointed at the stand-in."""

from headrace.route import load_route
from headrace_cli.local import resources
from headrace_cli.local.broker import Broker
from headrace_cli.local.emulator import Emulator
from headrace_cli.local.loopback import HOST
from tests.cli.support import ROOT


def test_the_overrides_are_valid_and_leave_no_outside_url(tmp_path):
    files = [*ROOT.glob("routes/*.toml"), *ROOT.glob("examples/*/*.toml")]
    urls = []
    with Emulator(tmp_path) as emulator, Broker() as broker:
        for file in files:
            servers = resources.Servers(emulator, broker, airflow_url=emulator.url)
            _, overrides = resources.create_resources(load_route(file), servers, shards=1)
            local = load_route(file, overrides)
            tables = [local.source, *local.sinks]
            urls += [
                url
                for table in tables
                for key in ("url", "queue_url", "sqs_queue")
                if (url := getattr(table, key, None))
            ]
    assert urls
    assert [url for url in urls if not url.startswith(f"http://{HOST}:")] == []
