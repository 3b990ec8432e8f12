"""`headrace doctor`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from headrace_cli import project
from headrace_cli.operations.options import Whereabouts, aws_errors
from headrace_cli.option_groups import with_option_groups
from headrace_cli.terminal import FAILED, MISUSE, JsonFlag, counted, fail, out, print_json, print_table


@with_option_groups
def doctor(
    where: Whereabouts,
    routes: Annotated[
        list[str] | None, typer.Argument(metavar="ROUTE", help="Names or files.", show_default="the project's")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare the live set-up with the route files: function, mappings, source, sinks, assets and DAGs.

    It only reads, with your own credentials. It exits with 1 if there is a problem, or if a check could not run.

    Example: headrace doctor orders --region eu-west-1
    """
    from headrace_cli.operations.doctor import examine
    from headrace_cli.operations.progress import progress
    from headrace_cli.operations.targets import Deployment

    files = {file: project.route_name(file) for file in project.route_files(routes or [])}
    if where.function and len(files) > 1:
        fail("--function belongs to one route; name that route.", MISUSE)
    with aws_errors(), progress("Checking") as report:
        deployment = Deployment(where)
        found = {name: examine(file, name, deployment, report) for file, name in files.items()}
    counts = Counter(finding.result for findings in found.values() for finding in findings)
    ok = not (counts["problem"] or counts["unchecked"])
    if as_json:
        reports = [{"route": name, "findings": list(map(asdict, findings))} for name, findings in found.items()]
        print_json({"ok": ok, "routes": reports})
    else:
        for name, findings in found.items():
            out.print(name, style="bold")
            print_table(("Check", "Result", "Finding"), ((one.check, one.result, one.message) for one in findings))
            out.print()
        summary = f"{counted(counts['problem'], 'problem')}, {counted(counts['warning'], 'warning')}"
        summary += f", {counted(counts['unchecked'], 'check')} that could not run." if counts["unchecked"] else "."
        out.print(summary, style="green" if ok else "red")
    if not ok:
        raise typer.Exit(FAILED)
