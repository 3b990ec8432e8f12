"""`make bench`: run the benchmarks, print their tables and keep the results."""

import argparse
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases import CASES
from benchmarks.chart import chart
from benchmarks.headlines import fill_readme
from benchmarks.records import NotDelivered
from benchmarks.results import Results
from benchmarks.tables import fill_page, table
from headrace_cli.local.errors import StandInError
from headrace_cli.local.sandbox import InvocationFailed

_CHECKOUT = Path(__file__).parents[1]
_FOLDER = _CHECKOUT / ".headrace" / "bench"
_PAGE = _CHECKOUT / "docs" / "performance.md"
_README = _CHECKOUT / "README.md"
_NOT_CHARTED = ("growth",)
"""Its ratios are to Headrace itself."""


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measure Headrace beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(CASES)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--small", action="store_true", help="only check that they work: tiny sizes, nothing kept")
    mode.add_argument("--publish", action="store_true", help="run nothing; write the kept results into the docs")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in CASES]:
        parser.error(f"no benchmark is named {unknown[0]!r}; choose from {', '.join(CASES)}")
    if arguments.publish:
        return publish(Results.read(_FOLDER / "results.json"))
    if sys.platform != "linux":
        parser.error("the benchmarks read CPU time and memory as Linux gives them, and run only there")
    return measure([name for name in CASES if name in (arguments.names or CASES)], small=arguments.small)


def measure(names: Sequence[str], *, small: bool) -> int:
    """A missed target is a result. Only a benchmark that could not be finished is a failure."""
    logs, file = _FOLDER / "logs", _FOLDER / "results.json"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    results, failed = Results.read(file), []
    with Bench(logs, small=small) as bench:
        for name in names:
            print(f"\n## {name}\n", flush=True)
            began, rows = time.monotonic(), []
            results.benchmarks.pop(name, None)
            try:
                for row in CASES[name](bench):
                    print(f"{time.monotonic() - began:4.0f} s  {row.work}", file=sys.stderr)
                    rows.append(row)
            except (NotDelivered, StandInError, InvocationFailed) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                failed.append(name)
            else:
                print(table(rows), flush=True)
                results.add(name, rows, time.monotonic() - began)
            if not small:
                results.write(file)
    if failed:
        print(f"Failed: {', '.join(failed)}. The logs are in {logs}", file=sys.stderr)
    elif not small:
        print(f"The results are in {file}")
    return bool(failed)


def publish(results: Results) -> int:
    if missing := [name for name in CASES if name not in results.benchmarks]:
        print(f"There are no results yet; run: make bench ONLY='{' '.join(missing)}'", file=sys.stderr)
        return 1
    page = fill_page(_PAGE.read_text(), results)
    readme = fill_readme(_README.read_text(), page)
    _PAGE.write_text(page)
    _README.write_text(readme)
    charted = [name for name in reversed(CASES) if name not in _NOT_CHARTED]
    _PAGE.with_suffix(".svg").write_text(chart([row for name in charted for row in results.benchmarks[name].rows]))
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
