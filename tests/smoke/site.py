"""Where a smoke run takes place: an account, or the stand-in."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from headrace_cdk import names
from headrace_cli.operations.account import Account
from tests.infra.project import Project
from tests.infra.support import write_route


@dataclass
class Site:
    account: Account
    project: Project
    mwaa_environment: str | None = None
    cluster_arn: str | None = None
    may_throttle: bool = False
    patience_seconds: float = 900
    pause_seconds: float = 5
    on_deployed: Callable[[str], None] = lambda route: None

    @property
    def name(self):
        """Begins the name of everything that the run makes."""
        return self.project.deployment

    def write_route(self, route, source, sink, **tables):
        return write_route(self.project.folder / "routes", route, source, sink, **tables)

    def deploy(self, route, *, succeeds=True):
        """One stack at a time, so that a refusal of one leaves the others' claims to be settled."""
        stack = names.route_stack(self.name, route)
        output = self.project.cdk("deploy", stack, "--exclusively", "--require-approval=never", succeeds=succeeds)
        if succeeds:
            self.on_deployed(route)
        return output

    def function(self, route):
        return names.function(self.name, route)

    def sweep(self, route):
        """It holds if the sweep could do all its work under the route's own role."""
        functions = self.account("lambda", retry=False)
        answer = functions.invoke(FunctionName=self.function(route), Payload=b'{"headrace": "sweep"}')
        result = json.load(answer["Payload"])
        return result.get("unfinished") == {}, result

    def wait(self, condition):
        """The condition's first truthy value, or its last."""
        deadline = time.monotonic() + self.patience_seconds
        while not (value := condition()) and time.monotonic() < deadline:
            time.sleep(self.pause_seconds)
        return value
