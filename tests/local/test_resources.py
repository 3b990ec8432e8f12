"""Every route of the repository can be pointed at the stand-in."""

from pathlib import Path

from headrace.route import load_route
from headrace_cli.local import resources
from headrace_cli.local.broker import Broker
from headrace_cli.local.emulator import Emulator
from headrace_cli.local.loopback import HOST

ROOT = Path(__file__).parents[2]


def test_the_overrides_are_valid_and_leave_no_outside_url(tmp_path):
    files = [*ROOT.glob("routes/*.toml"), *ROOT.glob("examples/*/*.toml")]
    urls = []
    with Emulator(tmp_path) as emulator, Broker() as broker:
        for file in files:
            route = load_route(file)
            overrides = {
                "source": resources.source_overrides(resources.create_source(route, emulator, broker, shards=1)),
                "sinks": {sink.name: resources.create_sink(sink, emulator, emulator.url) for sink in route.sinks},
            }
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
