"""The errors that a caller of Headrace's public functions can catch."""

from headrace.model.errors import HeadraceError, UnknownEvent
from headrace.route import RouteError

__all__ = ["HeadraceError", "RouteError", "UnknownEvent"]
