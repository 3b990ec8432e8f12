import signal
import subprocess
import sys

import psutil
import pytest

from headrace_cli.local.errors import StandInError
from headrace_cli.local.processes import Process, clean_environment
from tests.waiting import all_gone, eventually

# Like Airflow, it has a child in a process group of its own and one in a session of its own.
FAMILY = """
import subprocess, time
subprocess.Popen(["sleep", "300"], process_group=0)
subprocess.Popen(["sleep", "300"], start_new_session=True)
time.sleep(300)
"""
OWNER = f"""
import pathlib, sys, time
from headrace_cli.local.processes import Process, clean_environment
Process("family", [sys.executable, "-c", {FAMILY!r}], clean_environment(), pathlib.Path(sys.argv[1]))
time.sleep(300)
"""


def descendants(pid, count):
    eventually(lambda: len(psutil.Process(pid).children(recursive=True)) >= count)
    return psutil.Process(pid).children(recursive=True)


def test_kill_ends_all_that_a_process_started(tmp_path):
    process = Process("family", [sys.executable, "-c", FAMILY], clean_environment(), tmp_path / "log")
    family = descendants(process.pid, 2)
    process.kill()
    assert not process.running
    eventually(lambda: all_gone(family), 5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_its_owner(tmp_path, number):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path / "log"], stderr=subprocess.DEVNULL) as owner:
        family = descendants(owner.pid, 4)
        owner.send_signal(number)
    eventually(lambda: all_gone(family), 10)


def test_a_server_that_dies_is_reported_with_the_end_of_its_log(tmp_path):
    process = Process("server", [sys.executable, "-c", "exit('port taken')"], clean_environment(), tmp_path / "log")
    with pytest.raises(StandInError, match=r"(?s)server stopped with exit code 1.*port taken"):
        process.wait_until(lambda: False, 30)
    process.kill()


def test_children_get_none_of_the_users_credentials_or_settings(monkeypatch):
    names = {"AWS_PROFILE", "AWS_SESSION_TOKEN", "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "HTTP_PROXY"}
    for name in names:
        monkeypatch.setenv(name, "the user's")
    assert not names & clean_environment().keys()
