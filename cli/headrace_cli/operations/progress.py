"""Progress of long work, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.text import Text

from headrace_cli.terminal import err

_SECONDS_BETWEEN_LINES = 3


@contextmanager
def progress(work: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that takes how far the work is. A terminal shows a spinner, and a log a line now and then."""

    def line(detail: str = "") -> Text:
        return err.render_str(f"{work}: {detail}" if detail else work)

    if err.is_terminal:
        with err.status(line()) as spinner:
            yield lambda detail: spinner.update(line(detail))
        return
    logged_at = time.monotonic()

    def log(detail: str) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at > _SECONDS_BETWEEN_LINES:
            logged_at = time.monotonic()
            err.print(line(detail))

    yield log
