"""Ends the stand-in's processes when their owner is gone, even by `kill -9`.

The owner writes `+<session id>` and `-<session id>` lines to this program's input, which closes when the owner dies.
"""

import os
import sys
import time
from contextlib import suppress

import psutil


def end_session(session: int) -> None:
    """Kill a session and its descendants. A process group is not enough: Airflow gives tasks groups of their own."""
    while members := _living_members(session):
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        time.sleep(0.01)


def _living_members(session: int) -> set[psutil.Process]:
    members = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid and os.getsid(pid) == session and (member := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                members.update([member, *member.children(recursive=True)])
    return members


def main() -> None:
    sessions = set()
    for line in sys.stdin:
        if line.startswith("+"):
            sessions.add(int(line[1:]))
        else:
            sessions.discard(int(line[1:]))
    for session in sessions:
        end_session(session)


if __name__ == "__main__":
    main()
