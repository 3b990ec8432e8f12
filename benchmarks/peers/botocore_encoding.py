"""Headrace as it is, except that botocore encodes the body of each call to MWAA."""

from headrace import live
from headrace.handler import handle

__all__ = ["handle"]

live._encode_body = lambda params, context, **_: None
