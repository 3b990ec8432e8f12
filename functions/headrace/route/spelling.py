"""Other ways in which people write a value that can mean only one thing."""

import re
from typing import Any

from msgspec import inspect


def loose(name: str) -> str:
    """A type or a choice, without its case and separators."""
    return re.sub(r"[\s_-]", "", name).lower()


def tidy(value: Any, expected: inspect.Type) -> Any:
    match expected:
        case inspect.Metadata(extra={"tidy": own_way}) if isinstance(value, str):
            value = own_way(value)
            return value if isinstance(value, str) else tidy(value, expected.type)
        case inspect.Metadata(type=first) | inspect.UnionType(types=(first, *_)):
            return tidy(value, first)
        case inspect.VarTupleType(item_type=item):
            return [tidy(one, item) for one in (value if isinstance(value, list | tuple) else [value])]
        case inspect.LiteralType(values=choices) if isinstance(value, str):
            return next((choice for choice in choices if loose(str(choice)) == loose(value)), value)
    return value.strip() if isinstance(value, str) and not isinstance(expected, inspect.AnyType) else value
