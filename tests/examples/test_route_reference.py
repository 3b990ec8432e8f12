"""docs/routes.md names every key of the route model, with its default, and no key that the model lacks."""

import json
import re
import tomllib
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from headrace.model import limits
from headrace.route import defaults, load_route, model, watcher_keys

PAGE = (Path(__file__).parents[2] / "docs" / "routes.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^#+ ([^\n]+)\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL))
SHARED = {model.Source: "Every source", model.Sink: "Every sink", model.AirflowSink: "Both Airflow sinks"}
TABLES = [
    table
    for table in get_args(model.SourceConfig | model.DecoderConfig | model.FilterConfig | model.SinkConfig)
    if isinstance(table, type)
]
SET_ELSEWHERE = {
    "batch_size": defaults.BATCH_SIZE,
    "max_concurrency": defaults.SQS_MAX_CONCURRENCY,
    "memory_mb": defaults.MEMORY_MB,
}


def documented(table):
    """The default of each key, from the table's own section and those that it shares."""
    name = "[function]" if table is model.Function else table.__struct_config__.tag
    [own] = [title for title in SECTIONS if f"`{name}`" in title]
    text = "".join(SECTIONS[title] for title in [own, *(SHARED[base] for base in table.__mro__ if base in SHARED)])
    rows = re.findall(r"^\| (`[^|]+`) \|([^|]*)\|", text, re.MULTILINE)
    return {key: default.strip() for keys, default in rows for key in re.findall(r"`(\w+)`", keys) if key != "type"}


@pytest.mark.parametrize("table", [*TABLES, model.Function], ids=lambda table: table.__name__)
def test_keys_and_defaults(table):
    found, fields = documented(table), msgspec.structs.fields(table)
    if table is model.AvroDecoder:
        del found["message"]  # it shares its section with Protobuf
    assert set(found) == {field.name for field in fields}
    for field in fields:
        default = SET_ELSEWHERE.get(field.name, field.default)
        if field.required:
            assert found[field.name] == ""
        elif isinstance(default, str | int | float):
            assert found[field.name] in (f"`{default}`", f"`{json.dumps(default)}`"), field.name


def test_decoders_and_watcher_keys_are_named():
    assert [name for name in get_args(model.PlainDecoderName) if f"`{name}`" not in SECTIONS["Decoders"]] == []
    keys = [*watcher_keys.POLLER_KEYS, *watcher_keys.ALWAYS_TRUE]
    assert [key for key in keys if f"`{key}`" not in SECTIONS["Every source"]] == []


def test_limits():
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"| {value >> 20} MiB" if name.endswith("BYTES") else f"| {value:,}") in SECTIONS["Limits"], name


def test_the_pages_own_examples_load(tmp_path):
    route, decode = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "orders.toml").write_text(route)
    assert load_route(tmp_path / "orders.toml").source.decode == ("gzip", "lines")
    assert load_route(tmp_path / "orders.toml", {"source": tomllib.loads(decode)}).source.decode[0].type == "avro"
