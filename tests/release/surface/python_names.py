"""Public names, their signatures and their members. `headrace_cli.local` is documented as free to change."""

import inspect
from importlib import import_module
from typing import get_args

WITH_ALL = ("headrace.delivery", "headrace.route", "headrace.testing", "headrace_cdk", "headrace_cdk.checks")
WITHOUT_ALL = {"headrace.handler": ["handle"], "headrace.task": ["records"], "headrace_cli.__main__": ["main"]}


def facts():
    offered = {module: import_module(module).__all__ for module in WITH_ALL} | WITHOUT_ALL
    for module, names in offered.items():
        for name in names:
            yield from of_object(f"{module}.{name}", getattr(import_module(module), name))
    yield from _handed_over()


def _handed_over():
    """Objects that users get and never make, so their classes may move."""
    from headrace.filters.python.message import Message
    from headrace.route import RouteError, model
    from headrace.testing.results import Status

    yield from members("a function's message", Message)
    yield from members("Route.function", model.Function)
    for union in (model.SourceConfig, model.FilterConfig, model.SinkConfig, model.DecoderConfig):
        for table in filter(inspect.isclass, get_args(union)):
            yield from members(f"a Route's {table.__struct_config__.tag}", table)
    yield from attributes("RouteError", RouteError([]))
    yield "Fate.status accepts", sorted(get_args(Status))


def of_object(name, thing):
    if not inspect.isclass(thing):
        yield from signature(name, inspect.signature(thing))
        return
    # The CDK's metaclass hides the signature of the class itself.
    own_init = inspect.isfunction(thing.__init__)
    yield from signature(name, _without_self(thing.__init__) if own_init else inspect.signature(thing))
    yield from members(name, thing)


def members(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0].startswith(("headrace", "tests"))]
    for member in {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}:
        if member.startswith("_") and member != "__len__":
            continue
        value = getattr(cls, member, None)
        if inspect.ismethod(value) or isinstance(inspect.getattr_static(cls, member, None), staticmethod):
            yield from signature(f"{name}.{member}", inspect.signature(value))
        elif inspect.isfunction(value):
            yield from signature(f"{name}.{member}", _without_self(value))
        else:
            yield f"{name}.{member}", "attribute"


def attributes(name, instance):
    return [(f"{name}.{member}", "attribute") for member in dir(instance) if _is_own(instance, member)]


def _is_own(instance, member):
    """An attribute may become a property."""
    declared = member in vars(instance) or isinstance(vars(type(instance)).get(member), property)
    return declared and not member.startswith("_")


def signature(name, found):
    required = []
    for position, parameter in enumerate(found.parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name}(*) position", position
        elif parameter.kind is parameter.VAR_KEYWORD:
            yield f"{name}(**)", True
        else:
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{name}({parameter.name}) position", position
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                yield f"{name}({parameter.name}) keyword", True
            if parameter.default is parameter.empty:
                required.append(parameter.name)
            else:
                yield f"{name}({parameter.name}) default", _default(parameter.default)
    yield f"{name}() requires", sorted(required)


def _without_self(function):
    found = inspect.signature(function)
    return found.replace(parameters=list(found.parameters.values())[1:])


def _default(value):
    """An object's repr would change with each field that it gains."""
    return repr(value) if value is None or type(value) in (bool, int, float, str, bytes, tuple) else "an object"
