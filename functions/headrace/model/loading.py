"""Imports a type only when a route names it, so that cold starts stay short and libraries optional."""

import importlib
from typing import Any

from headrace.model.errors import NotNow

_EXTRAS = {"fastavro": "avro", "google": "protobuf", "jsonpath_ng": "jsonpath", "zstandard": "zstd"}


def load_type(package: str, name: str) -> Any:
    """The class `module.Class` of a package. Raises NotNow if it needs an extra that is not installed."""
    module, _, attribute = name.rpartition(".")
    try:
        return getattr(importlib.import_module(f"{package}.{module}"), attribute)
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise NotNow(f"this route needs {error.name}, which is not installed; install headrace[{extra}]") from None
