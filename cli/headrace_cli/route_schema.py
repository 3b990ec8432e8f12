"""The JSON Schema of route files, made from the route model. It knows each key's usual spelling only."""

import json
from typing import Any, get_args

import msgspec

from headrace.route import model
from headrace.route.watcher_keys import ALWAYS_TRUE, POLLER_KEYS

SCHEMA_FILE = ".route.schema.json"
"""The leading dot keeps it out of the function's bundle."""
SCHEMA_LINE = f"#:schema ./{SCHEMA_FILE}"
"""At the top of a route file, it points Taplo, Tombi and the editors that use them at the schema."""


class _File(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A Headrace route: one source, any filters, and one or more sinks."""

    name: model.Name | None = None
    source: model.SourceConfig
    filters: tuple[model.FilterConfig, ...] = ()
    sink: model.SinkConfig
    function: model.Function | None = None


def schema_text() -> str:
    definitions = _for_toml(msgspec.json.schema(_File)["$defs"])
    top = definitions.pop(_File.__name__)
    for source in get_args(model.SourceConfig):
        _add_watcher_keys(definitions[source.__name__])
    sink = top["properties"]["sink"]
    top["properties"]["sink"] = {"anyOf": [*sink["anyOf"], {"type": "array", "items": sink, "minItems": 1}]}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Headrace route"}
    return json.dumps(top | head | {"definitions": definitions}, indent=2, sort_keys=True) + "\n"


def _add_watcher_keys(source: dict[str, Any]) -> None:
    keys = source["properties"]
    tag = keys["type"]["enum"][0]
    keys["scheme"] = {"enum": [tag.lower(), tag], "description": "the watcher's word for type"}
    keys |= {key: {"description": "only steers Airflow's poller, and has no effect here"} for key in POLLER_KEYS}
    keys |= {key: {"const": True} for key in ALWAYS_TRUE}
    source["required"].remove("type")
    source["anyOf"] = [{"required": ["type"]}, {"required": ["scheme"]}]


def _for_toml(node: Any) -> Any:
    """TOML has no null, and editors take draft 7 with JavaScript's patterns."""
    if isinstance(node, list):
        return [_for_toml(entry) for entry in node if entry != {"type": "null"}]
    if not isinstance(node, dict):
        return node
    plain = {key: _for_toml(value) for key, value in node.items() if value is not None and key != "discriminator"}
    if "$ref" in plain:
        plain["$ref"] = plain["$ref"].replace("$defs", "definitions")
    if "pattern" in plain:
        plain["pattern"] = plain["pattern"].replace(r"\Z", "$")
    if len(plain.get("anyOf", ())) == 1:
        return plain.pop("anyOf")[0] | plain
    return plain
