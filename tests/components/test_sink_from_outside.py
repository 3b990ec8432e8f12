"""The four files under outside/ add a sink, and nothing in Headrace's own tree knows of it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

OUTSIDE = Path(__file__).with_name("outside")
TOPIC = "arn:aws:sns:us-east-1:111122223333:news.fifo"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "routes").mkdir()
    write_route(tmp_path, TOPIC)
    return tmp_path


def write_route(project, topic):
    source = '[source]\ntype = "Kinesis"\nstream_name = "news"'
    (project / "routes/news.toml").write_text(f'{source}\n[sink]\ntype = "AwsSns"\ntopic_arn = "{topic}"\n')


def python(project, *arguments, path=OUTSIDE, records="", code=0, **variables):
    environment = os.environ | {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run(
        [sys.executable, *arguments], cwd=project, env=environment, input=records, capture_output=True, text=True
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_check_knows_its_keys_and_its_rule(project):
    assert "is not a known type" in python(project, "-m", "headrace_cli", "check", path=project, code=1)
    python(project, "-m", "headrace_cli", "check")
    write_route(project, TOPIC.removesuffix(".fifo"))
    assert "news.toml:6: sink.topic_arn: names a standard" in python(project, "-m", "headrace_cli", "check", code=1)


@pytest.mark.parametrize("missing", ["headrace_cdk/sinks/aws_sns.py", "headrace/sinks/aws_sns/runtime.py"])
def test_check_names_a_missing_part(project, missing):
    (shutil.copytree(OUTSIDE, project / "plugins") / missing).unlink()
    output = python(project, "-m", "headrace_cli", "check", path=project / "plugins", code=1)
    assert f"sink.type: AwsSns is not complete; add {missing}" in " ".join(output.split())


def test_the_local_function_finds_it(project):
    script = f"""if True:
        from pathlib import Path
        from headrace_cli.local.function import Function
        settings = dict(HEADRACE_ROUTE={str(project / "routes/news.toml")!r}, HEADRACE_TABLE="t", HEADRACE_BUCKET="b")
        with Function(Path(), "news", settings) as function:
            print(function.invoke(dict(Records=[])))
    """
    assert "'batchItemFailures': []" in python(project, "-c", script)


def test_try_shows_what_it_would_publish(project):
    output = python(project, "-m", "headrace_cli", "try", "news", "--json", "--key=key", records='{"n": 1}\n{"n": 2}\n')
    requests = json.loads(output)["requests"]["main"]
    assert requests[0]["MessageAttributes"]["key"]["BinaryValue"] == "key"
    assert [(one["TopicArn"], one["Message"]) for one in requests] == [(TOPIC, '{"n": 1}'), (TOPIC, '{"n": 2}')]


@pytest.mark.slow
def test_synth_grants_its_call_and_bundles_its_code_and_its_service(project):
    (project / "headrace").mkdir()  # As a checkout of Headrace would be. Only components come from such a folder.
    (project / "headrace/.env").write_text("TOKEN=x")
    python(project, "-c", "import headrace_cdk; headrace_cdk.synth()", CDK_OUTDIR=str(project / "out"))
    template = json.loads((project / "out/headrace-route-news.template.json").read_text())
    (policy,) = (one for one in template["Resources"].values() if one["Type"] == "AWS::IAM::Policy")
    statements = policy["Properties"]["PolicyDocument"]["Statement"]
    assert {"Action": "sns:Publish", "Effect": "Allow", "Resource": TOPIC} in statements
    (bundle,) = (project / "out").glob("asset.*.zip")
    with zipfile.ZipFile(bundle) as archive:
        names = archive.namelist()
    assert {"headrace/sinks/aws_sns/config.py", "headrace/sinks/aws_sns/runtime.py"} <= set(names)
    assert "headrace/.env" not in names
    assert any(name.startswith("botocore/data/sns/") for name in names)
