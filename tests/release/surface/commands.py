"""The commands, with their arguments and flags."""

from pathlib import PurePath
from typing import get_args, get_origin


def facts():
    from typer.main import get_command

    from headrace_cli.main import app

    return of_command("headrace", get_command(app))


def of_command(name, command):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    required = []
    for parameter in command.params:
        # An argument's name is not typed, so only its place counts.
        spellings = [*parameter.opts, *parameter.secondary_opts]
        if parameter in arguments:
            spellings = [f"argument {arguments.index(parameter) + 1}"]
        required += spellings[:1] if parameter.required else []
        for spelling in spellings:
            yield from _of_parameter(f"{name} {spelling}", parameter)
    yield f"{name} requires", sorted(required)
    yield f"{name} help accepts", sorted(command.context_settings.get("help_option_names", ["--help"]))
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", subcommand)


def _of_parameter(name, parameter):
    kind, default = parameter.type_descriptor.annotation, parameter.default
    if get_origin(kind) is list:
        yield f"{name} repeats", True
        (kind,) = get_args(kind)
    yield name, {bool: "flag", int: "number", float: "number"}.get(kind, "text")
    if not parameter.required:
        yield f"{name} default", str(default) if isinstance(default, PurePath) else default
    if kind in (int, float):
        yield f"{name} from", parameter.min
        yield f"{name} to", parameter.max
