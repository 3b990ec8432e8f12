"""The entry point. It works without the `cli` extra, if only to ask for it."""

import io
import sys
from importlib.util import find_spec


def main() -> None:
    if not (find_spec("typer") and find_spec("rich")):
        sys.exit(
            'The headrace command needs more packages: install Headrace with its extra, as in pip install ".[all]"'
        )
    from headrace_cli.main import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that are not UTF-8
    app(prog_name="headrace")


if __name__ == "__main__":
    main()
