from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace_cli.local.function import Function
from headrace_cli.local.sandbox import InvocationFailed
from tests.waiting import eventually

HANDLER = """
import json, os, time

def handle(event, context):
    time.sleep(event.get("sleep", 0))
    if "raise" in event:
        raise ValueError(event["raise"])
    for entry in event.get("print", []):
        print(json.dumps(entry))
    return {"pid": os.getpid(), "left": context.get_remaining_time_in_millis(), "size": len(event.get("pad", ""))}
"""


@pytest.fixture
def make(tmp_path):
    (tmp_path / "sample.py").write_text(HANDLER)
    return lambda handler="sample.handle", **options: Function(
        tmp_path, "sample", {"PYTHONPATH": str(tmp_path)}, handler=handler, **options
    )


def test_a_process_stays_warm_also_after_an_error(make):
    with make() as function:
        first = function.invoke({"pad": "x" * 5_000_000})
        with pytest.raises(InvocationFailed, match="ValueError: no"):
            function.invoke({"raise": "no"})
        assert function.invoke({})["pid"] == first["pid"]
    assert first["size"] == 5_000_000
    assert 0 < first["left"] <= 30_000
    assert function.outcomes == {"ok": 2, "ValueError": 1}


def test_the_timeout_kills_the_process(make):
    with make(timeout_seconds=1) as function:
        before = function.invoke({})["pid"]
        with pytest.raises(InvocationFailed, match="Timedout"):
            function.invoke({"sleep": 60})
        assert function.invoke({})["pid"] != before


def test_invocations_at_once_get_a_process_each_and_all_fail_on_a_kill(make):
    with make() as function, ThreadPoolExecutor() as pool:
        invocations = [pool.submit(function.invoke, {"sleep": 60}) for _ in range(2)]
        eventually(lambda: function.busy == 2)
        function.kill()
        assert [invocation.exception().kind for invocation in invocations] == ["Runtime.ExitError"] * 2


def test_a_failed_import_is_reported(make):
    with make("absent.handle") as function, pytest.raises(InvocationFailed, match=r"ImportModuleError.*absent"):
        function.invoke({})


def test_the_log_gives_metrics_and_problems(make):
    metric = {"_aws": {"CloudWatchMetrics": [{"Metrics": [{"Name": "Seen"}]}]}, "Seen": [2.0, 3.0]}
    warning = {"level": "WARNING", "message": "slow"}
    with make() as function:
        function.invoke({"print": [metric, warning, {"level": "INFO"}, "text", metric]})
    assert function.log.metrics() == {"Seen": 10}
    assert function.log.take_problems() == [warning]
    assert function.log.take_problems() == []
