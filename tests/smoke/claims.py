"""What Headrace believes of AWS, beside what a run saw."""

from typing import NamedTuple

from rich.console import Console
from rich.table import Table

HOLDS, DIFFERS, ERROR, NOT_TRIED = "holds", "differs", "error", "not tried"
_LONGEST_OBSERVATION = 600


class NotTried(Exception):
    """This account or these settings cannot settle the claim."""


class Row(NamedTuple):
    claim: str
    expected: str
    observed: str
    result: str


class Claims:
    def __init__(self):
        self.rows = []

    def check(self, claim, expected, observe):
        """`observe` returns whether the claim holds, and what it saw. One that raises hides no later claim."""
        try:
            holds, observed = observe()
            result = HOLDS if holds else DIFFERS
        except NotTried as reason:
            observed, result = reason, NOT_TRIED
        except Exception as error:
            observed, result = f"{type(error).__name__}: {error}", ERROR
        self.rows.append(Row(claim, expected, str(observed), result))
        print(f"{result}: {claim}: {observed}", flush=True)
        return result == HOLDS

    def step(self, name, work):
        """Setting up or cleaning up, which needs only to end."""

        def done():
            work()
            return True, "done"

        return self.check(name, "done", done)

    def having(self, *results):
        return [row.claim for row in self.rows if row.result in results]

    def show(self):
        table = Table("Claim", "Expected", "Observed", "Result", show_lines=True)
        for claim, expected, observed, result in self.rows:
            table.add_row(claim, expected, observed[-_LONGEST_OBSERVATION:], result)
        Console(width=160, markup=False).print(table)
