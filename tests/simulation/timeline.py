"""Simulated time. Each thread is a greenlet that runs until it sleeps, so a seed fixes every interleaving."""

import heapq
from itertools import count

from greenlet import GreenletExit, getcurrent, greenlet

EPOCH = 1_767_225_600.0


class Timeline:
    def __init__(self, *, traced=False):
        self.time = EPOCH
        self.trace = [] if traced else None
        self.stopped = False
        self._main = getcurrent()
        self._due = []
        self._order = count()
        self._threads = []

    def now(self):
        return self.time

    def note(self, who, *what):
        if self.trace is not None:
            self.trace.append(f"{self.time - EPOCH:10.3f}  {who:<10} {' '.join(map(str, what))}")

    def after(self, seconds, action):
        """`action` must not sleep."""
        heapq.heappush(self._due, (self.time + seconds, next(self._order), action))

    def spawn(self, work, delay=0.0):
        thread = greenlet(work, self._main)
        self._threads.append(thread)
        self.after(delay, thread.switch)

    def sleep(self, seconds):
        if self.stopped or (self._due and self._due[0][0] <= self.time + seconds):
            self.after(seconds, getcurrent().switch)
            self._main.switch()
        else:
            self.time += seconds

    def gather(self, works):
        """Run each in a thread of its own. Like a thread pool, it raises the first error once all have ended."""
        caller, results, errors = getcurrent(), {}, {}

        def run(number, work):
            try:
                results[number] = work()
            except GreenletExit:
                raise
            except BaseException as error:
                errors[number] = error
            if len(results) + len(errors) == len(works):
                self.after(0, caller.switch)

        for number, work in enumerate(works):
            self.spawn(lambda number=number, work=work: run(number, work))
        self._main.switch()
        if errors:
            raise errors[min(errors)]
        return [results[number] for number in range(len(works))]

    def run(self):
        """Until nothing is left to happen."""
        while self._due and not self.stopped:
            self.time, _, action = heapq.heappop(self._due)
            action()
        for thread in self._threads:
            if thread:
                thread.throw()
        self._threads.clear()
