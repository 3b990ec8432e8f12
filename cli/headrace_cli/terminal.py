"""How every command talks: results on standard output, progress and errors on standard error."""

import json
from typing import Annotated, NoReturn

import typer
from rich.console import Console

FAILED = 1
"""The command ran, and what it did or checked went wrong."""
MISUSE = 2
"""The arguments or the files that they name are wrong."""

# Users' text stays text.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def print_json(document: object) -> None:
    """One line, so that a command that keeps running can print several."""
    print(json.dumps(document), flush=True)


def fail(message: object, code: int = FAILED) -> NoReturn:
    err.print(str(message), style="red")
    raise typer.Exit(code)
