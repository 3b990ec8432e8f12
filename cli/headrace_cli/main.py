"""The `headrace` command. Each subcommand has a file, and imports what is heavy only when it runs."""

import typer

from headrace_cli.demo import demo
from headrace_cli.dev import dev
from headrace_cli.send import send

app = typer.Typer(
    help="Kinesis, SQS and Kafka into Airflow or a FIFO queue: nothing lost, nothing twice, in order.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (demo, dev, send):
    app.command()(command)


def main() -> None:
    app(prog_name="headrace")
