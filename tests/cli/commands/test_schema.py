"""The JSON Schema that `schema` prints for editors."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from tests.cli.support import (
    FIFO,
    KAFKA,
    KINESIS,
    ROOT,
    headrace,
)


@pytest.fixture
def validator():
    schema = json.loads(headrace("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def as_editors_see(text):
    return json.loads(json.dumps(tomllib.loads(text), default=str))


def test_the_schema_accepts_every_route_of_the_project(validator):
    files = [*ROOT.glob("routes/*.toml"), *ROOT.glob("examples/*/*.toml")]
    assert len(files) > 5
    for file in files:
        validator.validate(as_editors_see(file.read_text()))
    validator.validate(as_editors_see(f'[source]\nscheme = "sqs"\nqueue_name = "a"\naws_conn_id = "x"\n{FIFO}'))


@pytest.mark.parametrize(
    "text",
    [
        KINESIS,
        f"{KINESIS}\nbatch_sise = 1\n{FIFO}",
        f"{KINESIS}\nbatch_size = 0\n{FIFO}",
        f'{KINESIS}\ndecode = ["gunzip"]\n{FIFO}',
        f"{KAFKA}\ncommit_offset = false\n{FIFO}",
        f'{KINESIS}\n{FIFO}\nqueue_url = "out"',
        f'{KINESIS}\n[[sink]]\ntype = "AirflowAsset"',
    ],
)
def test_the_schema_refuses_what_is_wrong(validator, text):
    assert not validator.is_valid(as_editors_see(text))


def test_the_schema_is_written_in_the_dialect_of_editors():
    headrace("schema", "--output", "schema.json")
    text = Path("schema.json").read_text()
    assert text == headrace("schema").stdout
    assert not any(foreign in text for foreign in ("\\\\Z", '"null"', ": null", "$defs"))
