"""How every command talks: results on standard output, progress and errors on standard error."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

FAILED = 1
"""The command ran, and what it did or checked went wrong."""
MISUSE = 2
"""The arguments or the files that they name are wrong."""

# Control characters, those that reorder a line, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_WRAPPED_ROWS = 500
"""Rich takes seconds to lay out more."""


class _PlainConsole(Console):
    """Users' text stays text: it is no markup, and cannot steer the terminal."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(_UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text), **options)


out = _PlainConsole(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = _PlainConsole(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def print_json(document: object) -> None:
    """One line, so that a command that keeps running can print several."""
    print(json.dumps(document), flush=True)


def fail(message: object, code: int = FAILED) -> NoReturn:
    err.print(str(message), style="red")
    raise typer.Exit(code)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells wrap to fit a terminal. In a pipe each row is one line, whole."""
    cells = [[str(cell).replace("\n", "\\n").replace("\t", "\\t") for cell in row] for row in rows]
    if not out.is_terminal or len(cells) > _MOST_WRAPPED_ROWS:
        lines = [list(headings), *cells]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        out.print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
        return
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in cells:
        table.add_row(*row)
    out.print(table, soft_wrap=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """Rounded down, in the largest unit of which there are at least two."""
    for noun, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(int(seconds // length), noun)
    return counted(max(0, int(seconds)), "second")


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}", MISUSE)
