"""How `headrace migrate` reads Python: certain values are resolved, and no other is guessed."""

import tomllib
from pathlib import Path

import pytest

from tests.cli.support import headrace_json, write

WATCH = "Asset('a', watchers=[AssetWatcher(name='w', trigger=KinesisTrigger(stream_name=STREAM))])"


def read(*options, code=0):
    """Each route's stream and assets, and what is left open."""
    result = headrace_json("migrate", "dags", "--dry-run", "--mwaa-environment", "analytics", *options, code=code)
    routes = {}
    for route in (tomllib.loads(route["text"]) for route in result["routes"]):
        sinks = route["sink"] if isinstance(route["sink"], list) else [route["sink"]]
        routes.setdefault(str(name) if (name := route["source"].get("stream_name")) else None, []).extend(
            sink.get("asset") for sink in sinks
        )
    return routes, result["unresolved"], len(result["routes"])


@pytest.mark.parametrize(
    "code",
    [
        "STREAM = 'prod-orders'",
        "STREAM = 'old'\nSTREAM: str = 'prod-' 'orders'",
        "ENV, NAME = 'PROD', 'orders'\nSTREAM = f'{ENV.lower()}-{NAME!s:>3}'",
        "STREAM = '%s-%s' % ('prod', 'or') + '{x}'.format(x='ders')",
        "STREAM = '-'.join(['prod', *['orders']])",
        "CONFIG = {**dict(a=1), 'streams': ['x', 'prod-orders']}\nSTREAM = CONFIG.get('streams')[-1]",
        "LIVE = True\nif LIVE:\n    STREAM = 'prod-orders'\nelse:\n    STREAM = KinesisTrigger('test')",
        "ENV = 'prod'\nSTREAM = 'prod-orders' if ENV == 'prod' else 'test'",
        "STREAM = 'prod-orders'\ndef task():\n    STREAM = 'local'",
        "from shop.settings import NAME as STREAM",
        "from shop import settings\nSTREAM = settings.NAME",
        "from .shop.settings import *\nSTREAM = NAME",
        "import shop.settings\nSTREAM = shop.settings.NAME",
    ],
)
def test_certain_values_are_resolved(code):
    write("dags/shop/settings.py", "import shop.settings\nNAME = 'prod-orders'")
    write("dags/a.py", code, WATCH)
    assert read()[0] == {"prod-orders": ["a"]}


@pytest.mark.parametrize(
    "code",
    [
        "",
        "STREAM = os.environ.get('ORDERS', 'default')",
        "STREAM = f'{Variable.get(\"env\")}-orders'",
        "STREAM = 'a'\nif live():\n    STREAM = 'b'",
        "STREAM = 'a'\ntry:\n    STREAM = fetch()\nexcept OSError:\n    pass",
        "STREAM = 'a'\ntry:\n    from local_settings import STREAM\nexcept ImportError:\n    pass",
        "STREAM = 'a'\nSTREAM += suffix()",
        "STREAM = 'a'\n(STREAM := other())",
        "STREAM = 'a'\ndef configure():\n    global STREAM\n    STREAM = 'b'",
        "NAMES = ['a']\nNAMES.insert(0, 'b')\nSTREAM = NAMES[0]",
        "NAMES = {'s': 'a'}\nSAME = NAMES\nSAME['s'] = 'b'\nSTREAM = NAMES['s']",
        "NAMES = {'s': 'a'}\ndef load(names): ...\nload(NAMES)\nSTREAM = NAMES['s']",
        "STREAM = 'a'\nfrom elsewhere import *",
        "STREAM = 'a'\nfor STREAM in streams():\n    pass",
        "STREAM = 'a' * 10_000_000_000",
        "from elsewhere import STREAM",
    ],
)
def test_uncertain_values_are_listed_and_can_be_given(code):
    write("dags/a.py", code, WATCH)
    routes, unresolved, _ = read(code=1)
    assert (routes, [problem["key"] for problem in unresolved]) == ({None: ["a"]}, ["stream_name"])
    assert read("--set", "STREAM=given")[0] == {"given": ["a"]}


def test_a_variable_is_given_by_its_own_name():
    write("dags/a.py", "STREAM = f\"{os.environ['ENV']}-{Variable.get('name')}\"", WATCH)
    assert "--set ENV=VALUE" in read(code=1)[1][0]["message"]
    assert read("--set", "ENV=prod", "--set", "name=orders")[0] == {"prod-orders": ["a"]}


def test_open_values_share_a_route_only_if_they_are_surely_equal():
    watch = "Asset(name, watchers=[AssetWatcher('w', KinesisTrigger({}))])"
    write("dags/a.py", "for name in ['a', 'b']:\n    " + watch.format("f'{PREFIX}-{name}'"))
    assert read(code=1)[2] == 2
    write("dags/a.py", "for name in ['a', 'b']:\n    " + watch.format("STREAM"))
    assert read(code=1)[2] == 1


@pytest.mark.parametrize(
    "code",
    [
        "t = KinesisTrigger('s')\nw = AssetWatcher('w', t)\n"
        "Asset(uri='a', watchers=[w])\nAsset(name='b', watchers=(w,))",
        "for name, stream in {'a': 's', 'b': 's'}.items():\n"
        "    Asset(name, watchers=[AssetWatcher('w', KinesisTrigger(**{'stream_name': stream}))])",
        "w = [AssetWatcher('w', KinesisTrigger('s'))]\nassets = [Asset(name, watchers=w) for name in ('a', 'b')]",
        "w = [AssetWatcher('w', KinesisTrigger('s'))]\n"
        "with DAG('d', schedule=Asset('a', watchers=w) & Asset('b', watchers=w)):\n    pass",
        "w = [AssetWatcher('w', KinesisTrigger('s'))]\n"
        "@dag(schedule=[Asset('a', watchers=w)])\ndef d(): ...\n@asset(schedule=None, watchers=w)\ndef b(): ...",
        "import airflow.sdk as sdk\nfrom airflow.providers.amazon.aws.triggers.kinesis import KinesisTrigger as K\n"
        "try:\n    from airflow.sdk import Asset\nexcept ImportError:\n"
        "    from airflow.datasets import Dataset as Asset\n"
        "w = [sdk.AssetWatcher('w', K('s'))]\nsdk.Asset('a', watchers=w)\nAsset('b', watchers=w)",
        "from triggers import shared\nfor name in 'a b'.split():\n"
        "    Asset(name, watchers=[AssetWatcher('w', shared)])",
    ],
)
def test_a_watcher_is_found_however_it_is_attached(code):
    if "shared" in code:
        write("dags/triggers.py", "shared = KinesisTrigger('s')")
    write("dags/a.py", code)
    assert read()[0] == {"s": ["a", "b"]}


@pytest.mark.parametrize(
    ("code", "line", "message"),
    [
        (f"def build(STREAM):\n    return {WATCH}", 2, "only a run could follow"),
        (f"for STREAM in streams():\n    {WATCH}", 2, "only a run could follow"),
        (f"for STREAM in ['a', 'b']:\n    if skip(STREAM): continue\n    {WATCH}", 3, "only a run could follow"),
        ("Asset('a', watchers=make_watchers())", 1, "make_watchers()"),
        ("Asset('a', watchers=[AssetWatcher('w', FileDeleteTrigger('f'))])", 1, "FileDeleteTrigger"),
        (f"from mine import KinesisTrigger\n{WATCH}", 2, "not known to be"),
        (
            "Asset('a', watchers=[AssetWatcher('w', MessageQueueTrigger(scheme='redis+pubsub'))])",
            1,
            "keep this watcher",
        ),
        ("Asset('a', watchers=[AssetWatcher('w', MessageQueueTrigger(queue=URL))])", 1, "--set URL=VALUE"),
        ("x = 1\ndef broken(:", 2, "is not Python"),
        ("x = " + "(" * 5000, 1, "is not Python"),
    ],
    ids=range(10),
)
def test_what_gives_no_route_is_listed_with_its_place(code, line, message):
    write("dags/a.py", code)
    routes, (problem,), _ = read(code=1)
    assert (routes, problem["file"], problem["line"]) == ({}, "dags/a.py", line)
    assert message in problem["message"]


def test_a_trigger_without_an_asset_gets_a_route_that_asks_for_one():
    write("dags/a.py", "trigger = KinesisTrigger('s')")
    assert read(code=1)[0] == {"s": [None]}


def test_no_file_is_run_and_environments_are_passed_over():
    write("dags/a.py", "import sibling\nopen('ran', 'w')\nSTREAM = 's'", WATCH)
    write("dags/sibling.py", "open('ran', 'w')")
    for folder in ("dags/.hidden", "dags/venv"):
        write(f"{folder}/b.py", "KinesisTrigger('other')")
    write("dags/venv/pyvenv.cfg", "")
    assert read()[0] == {"s": ["a"]}
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("head", "encoding", "ending"),
    [("", "utf-8-sig", "\r\n"), ("", "utf-16", "\r\n"), ("", "utf-8", "\r"), ("# coding: latin-1", "latin-1", "\n")],
)
def test_a_file_is_read_in_any_encoding_and_with_any_line_ends(head, encoding, ending):
    lines = [head, "STREAM = 's'", WATCH.replace("'a'", "'Köln'")]
    write("dags/a.py", "").write_bytes(ending.join(lines).encode(encoding))
    assert read()[0] == {"s": ["Köln"]}


ODD_VALUES = [
    "None",
    "5",
    "''",
    "b'x'",
    "[]",
    "[None]",
    "{1: 2}",
    "{3}",
    "[{3}]",
    "'\\ud800'",
    "imported",
    "t",
    "1e999",
]


@pytest.mark.parametrize("value", ODD_VALUES)
def test_no_argument_of_an_odd_type_ends_in_a_traceback(value):
    calls = [
        "MessageQueueTrigger(scheme=X)",
        "MessageQueueTrigger(queue=X)",
        "MessageQueueTrigger(scheme='sqs', **X)",
        "KinesisTrigger(X, X, X, X, region_name=X)",
        "AwaitMessageTrigger(X, X, X, X, X, bootstrap_servers=X)",
        "SqsSensorTrigger(X)",
        "SqsSensorTrigger('q', message_filtering='literal', message_filtering_match_values=X)",
        "SqsSensorTrigger('q', message_filtering='jsonpath', message_filtering_config=X)",
        "SqsSensorTrigger('q', message_filtering=X, message_filtering_config='a', message_filtering_match_values=[X])",
    ]
    for number, call in enumerate(calls):
        watch = f"Asset(X, watchers=[AssetWatcher('w', {call})])\nAsset('a', watchers=X)"
        write(f"dags/{number}.py", "from elsewhere import imported\nt = KinesisTrigger('s')", watch.replace("X", value))
    assert read(code=1)[1]
