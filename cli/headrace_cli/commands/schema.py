"""`headrace schema`."""

from pathlib import Path
from typing import Annotated

import typer

from headrace_cli.terminal import err, file_errors


def schema(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write.", show_default="standard output")
    ] = None,
) -> None:
    """Print the JSON Schema of route files, which gives editors completion.

    `init` and `migrate` put it beside the routes. Write it again after an upgrade.

    Example: headrace schema --output routes/.route.schema.json
    """
    from headrace_cli.route_schema import schema_text

    if output is None:
        print(schema_text(), end="")
        return
    with file_errors():
        output.write_text(schema_text(), encoding="utf-8")
    err.print(f"Wrote {output}.")
