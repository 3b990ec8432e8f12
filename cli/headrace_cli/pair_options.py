"""Options that take NAME=VALUE."""

from collections.abc import Sequence
from typing import Annotated

import typer

from headrace_cli.terminal import MISUSE, fail

HeaderOption = Annotated[
    list[str] | None,
    typer.Option("--header", metavar="NAME=VALUE", help="A Kafka header or SQS attribute. Repeat it for more."),
]


def name_value_pairs(option: str, values: Sequence[str]) -> dict[str, str]:
    if wrong := [value for value in values if value.find("=") < 1]:
        fail(f"{option} takes NAME=VALUE, and not {wrong[0]!r}.", MISUSE)
    return dict(value.split("=", 1) for value in values)
