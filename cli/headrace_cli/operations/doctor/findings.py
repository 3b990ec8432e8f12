"""What the checks of one route share, and what they find."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Literal

from headrace.model.errors import aws_code
from headrace.route import Route
from headrace_cli.operations.account import AWS_ERRORS, Account, explain
from headrace_cli.operations.targets import Target

Result = Literal["ok", "note", "warning", "problem", "unchecked"]

_ABSENT = ("NotFound", "NonExistentQueue", "QueueDoesNotExist", "NoSuchBucket", "404")


@dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    message: str


@dataclass
class Visit:
    account: Account
    target: Target | None
    """None before the first deployment."""
    route: Route = field(init=False)
    findings: list[Finding] = field(default_factory=list)
    lanes: int | None = None
    """How many invocations can run at once, where the source tells."""
    _check: str = ""

    @contextmanager
    def checking(self, check: str, absent: str = "", *, created: bool = False) -> Iterator[None]:
        """One check that fails to run hides no other. `absent` is what to say if its resource does not exist."""
        outer, self._check = self._check, check
        try:
            yield
        except AWS_ERRORS as error:
            if not any(word in (aws_code(error) or "") for word in _ABSENT):
                self.add("unchecked", explain(error))
            elif created and self.target is None:
                self.note("does not exist yet; the stack will create it")
            else:
                self.problem(absent or explain(error))
        finally:
            self._check = outer

    def add(self, result: Result, message: str) -> None:
        self.findings.append(Finding(self._check, result, message))

    ok = partialmethod(add, "ok")
    note = partialmethod(add, "note")
    warning = partialmethod(add, "warning")
    problem = partialmethod(add, "problem")
