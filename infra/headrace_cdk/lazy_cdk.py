"""`cdk` is `aws_cdk`, loaded on first use. Loading starts Node and takes seconds, and `headrace check` never needs it.

A module that uses it begins with `from __future__ import annotations`, or its annotations would be that first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Construct", "cdk"]

if TYPE_CHECKING:
    import aws_cdk as cdk
    from constructs import Construct
else:

    class _LoadedOnUse:
        def __getattr__(self, name):
            return getattr(import_module("aws_cdk"), name)

    cdk, Construct = _LoadedOnUse(), object
