"""Route files: the typed model, its loader and its messages."""

from headrace.route.loader import load_route, read_route
from headrace.route.problems import Problem, RouteError
from headrace.route.route import Route

__all__ = ["Problem", "Route", "RouteError", "load_route", "read_route"]
