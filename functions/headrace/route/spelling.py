"""Other ways in which people write a value that can mean only one thing."""

import re
from typing import Any

from msgspec import inspect

_VERBATIM = {"prefix", "args", "apply_function_args", "message_filtering_match_values"}
_COMMA_SEPARATED = {"topics", "bootstrap_servers", "subnet_ids", "security_group_ids", "kms_keys"}
_REWRITES = {
    "sqs_queue": (r"arn:aws(?:-us-gov)?:sqs:([a-z0-9-]+):(\d{12}):(.+)", r"https://sqs.\1.amazonaws.com/\2/\3"),
    "bucket": (r"(?:s3://|arn:[a-z-]+:s3:::)([^/]+)/?", r"\1"),
    "url": (r"(.+?)(?:/api/v[12])?/*", r"\1"),
    "registry_url": (r"(.+?)/+", r"\1"),
}
_REWRITES["queue_url"] = _REWRITES["sqs_queue"]


def loose(name: str) -> str:
    """A type or a choice, without its case and separators."""
    return re.sub(r"[\s_-]", "", name).lower()


def tidy(key: str, value: Any, expected: inspect.Type) -> Any:
    if isinstance(expected, inspect.Metadata):
        return tidy(key, value, expected.type)
    if isinstance(expected, inspect.UnionType):
        return tidy(key, value, expected.types[0])
    if isinstance(expected, inspect.VarTupleType):
        if isinstance(value, str) and key in _COMMA_SEPARATED:
            value = [part for part in value.split(",") if part.strip()]
        values = value if isinstance(value, list | tuple) else [value]
        return [tidy(key, one, expected.item_type) for one in values]
    if not isinstance(value, str) or key in _VERBATIM:
        return value
    if isinstance(expected, inspect.LiteralType):
        return next((choice for choice in expected.values if loose(str(choice)) == loose(value)), value)
    value = value.strip()
    if key in ("region", "region_name"):
        return value.lower()
    if key in _REWRITES and (found := re.fullmatch(_REWRITES[key][0], value.rstrip("/"))):
        return found.expand(_REWRITES[key][1])
    return value.rstrip("/") if key in _REWRITES else value
