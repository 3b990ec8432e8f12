import json

import pytest

from tests.infra.support import (
    BUCKET,
)

pytestmark = pytest.mark.slow


def test_the_function_gets_its_network_state_logs_and_a_sweep_each_minute(catalogue):
    stack = catalogue.route("sqs-created")
    function, sweep = stack.one("AWS::Lambda::Function"), stack.one("AWS::Events::Rule")
    assert (function["Architectures"], "TracingConfig" in function) == (["arm64"], False)
    assert function["VpcConfig"]["SecurityGroupIds"] == ["sg-0123456789abcdef0"]
    assert function["Environment"]["Variables"] == {
        "HEADRACE_ROUTE": "route/sqs-created.toml",
        "HEADRACE_TABLE": "headrace-checkpoints",
        "HEADRACE_BUCKET": BUCKET,
    }
    assert stack.one("AWS::Logs::LogGroup")["RetentionInDays"] == 30
    assert sweep["ScheduleExpression"] == "rate(1 minute)"
    assert json.loads(sweep["Targets"][0]["Input"]) == {"headrace": "sweep"}
