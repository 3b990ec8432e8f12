"""Waiting for servers and pollers."""

import time

import psutil
import pytest


def eventually(condition, seconds=60, what=None, pause=0.1):
    """The condition's first truthy value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"after {seconds} s, still waiting for {what() if what else 'the condition'}")
        time.sleep(pause)
    return value


def all_gone(processes):
    def gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(gone(process) for process in processes)
