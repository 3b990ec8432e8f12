"""Lambda: warm processes with clocks of their own, ended at any moment or at their deadline."""

from functools import partial

from greenlet import getcurrent

from headrace.function import RouteFunction
from headrace.model.errors import BatchIncomplete, NotNow
from headrace.model.services import Services
from tests.fakes.world import BUCKET, FUNCTION_NAME, Call, Killed

FUNCTION_SKEW = 1.0
"""Either way, so two functions differ by the two seconds that the promise allows."""
_RAISED_ON_PURPOSE = {"batch": BatchIncomplete, "replay": NotNow}


class Invocation:
    def __init__(self, timeline, name, job, timeout, is_fixed):
        self._timeline = timeline
        self.name = name
        self.job = job
        self.timeout = timeout
        self.is_fixed = is_fixed
        self.deadline = self.ends_at = timeline.time + timeout
        self.may_forget = False
        """Whether it was killed or lost touch with the table, so that what it sent may be stored nowhere."""

    def sleep(self, seconds):
        left = self.ends_at - self._timeline.time
        if left > 0:
            self._timeline.sleep(min(seconds, left))
        if seconds >= left or self._timeline.time >= self.ends_at:
            raise Killed

    def kill(self):
        """Its other threads end as they wake, before they can do anything more."""
        self.ends_at = self._timeline.time
        raise Killed


class _Client:
    def __init__(self, send, service, retry):
        self._send, self._service, self._retry = send, service, retry

    def __getattr__(self, operation):
        return lambda **request: self._send(Call(self._service, operation, request, self._retry))


class _Sandbox:
    """One process, and the clock and the log that its function gets."""

    def __init__(self, stage, network, route):
        self._stage = stage
        self._network = network
        self._skew = stage.skew(FUNCTION_SKEW)
        self.random = stage.random.random
        self.invocation = None
        services = Services(
            table="checkpoints",
            bucket=BUCKET,
            clock=self,
            aws=lambda service, region=None, *, retry=True: _Client(self._send, service, retry),
            http=self._http,
            secret=lambda name: stage.world.secret,
            side_by_side=self._side_by_side,
            log=self,
            count=lambda name, value: stage.world.counts.update({name: value}),
        )
        self.function = RouteFunction(route, services)

    def now(self):
        return self._stage.timeline.time + self._skew

    def sleep(self, seconds):
        self.invocation.sleep(seconds)

    def info(self, message, extra=None):
        self._stage.timeline.note(self.invocation.name, "logs:", message, extra)
        self._stage.tasks.logged(message, extra)

    warning = error = info

    def _send(self, call):
        return self._network.send(call, self.invocation)

    def _http(self, method, url, headers, body=None):
        return self._send(Call("http", "request", {"method": method, "url": url, "headers": headers, "body": body}))

    def _side_by_side(self, work, inputs):
        if len(inputs) < 2:
            return [work(one) for one in inputs]
        return self._stage.timeline.gather([partial(work, one) for one in inputs])


class Lambda:
    def __init__(self, stage, network):
        self._stage = stage
        self._new_sandbox = partial(_Sandbox, stage, network, stage.plan.route())
        self._idle = []
        self.invocations = 0

    def invoke(self, event, *about):
        """The function's answer, or None if the invocation failed."""
        stage, job = self._stage, event.get("headrace", "batch")
        if self._idle and stage.faults.strikes("cold start"):
            self._idle.clear()
        sandbox = self._idle.pop(stage.random.randrange(len(self._idle))) if self._idle else self._new_sandbox()
        self.invocations += 1
        invocation = Invocation(stage.timeline, f"{job}-{self.invocations}", job, stage.plan.timeout, stage.is_fixed)
        sandbox.invocation = getcurrent().invocation = invocation
        note = partial(stage.timeline.note, invocation.name)
        note("starts", *about)
        answer = None
        try:
            answer = sandbox.function.invoke(event, invocation.timeout, FUNCTION_NAME)
            if stage.faults.strikes("kill before a call"):
                invocation.kill()
        except Killed:
            invocation.may_forget = True
            if invocation.ends_at == invocation.deadline:
                stage.faults.count("timeout")
            note("is killed")
            return None
        except Exception as error:
            note("raises", repr(error))
            if not isinstance(error, _RAISED_ON_PURPOSE.get(job, ())):
                stage.checker.crashed(invocation.name, error)
        else:
            note("answers", answer)
        self._idle.append(sandbox)
        return answer
