import gzip
import json
from pathlib import Path

import pytest

from headrace.testing import Message, kafka_event, kinesis_event, sqs_event
from tests.cli.support import (
    FIFO,
    KAFKA,
    KINESIS,
    PAID,
    SHARED,
    SQS,
    headrace,
    headrace_json,
    python_filter,
    write,
    write_route,
)

RECORDS = ['{"city": "Köln", "total": 19.90}', '{"id": 123456789012345678901234567890, "note": "a\u2028b"}']
LINES = "\n".join(RECORDS) + "\n"


def tried(data, *options, source=KINESIS, **more):
    result = headrace_json("try", write_route(source, FIFO), *options, input=data, **more)
    return [record["data"] for record in result["records"]]


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode(),
        LINES.rstrip().encode(),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.encode("utf-16-le"),
        LINES.encode("utf-16-be"),
        LINES.encode("utf-32"),
        LINES.replace("\n", "\r\n").encode(),
        LINES.replace("\n", "\r").encode(),
        ("\n \n" + LINES.replace("\n", " \t\n\n")).encode(),
        b"".join(f"{record}\n".encode("utf-8-sig") for record in RECORDS),
        "".join(RECORDS).encode(),
        f"```json\n{LINES}```\n".encode(),
    ],
)
def test_records_are_read_exactly_however_they_were_saved(data):
    assert tried(data) == RECORDS


def test_records_over_several_lines_stay_whole():
    records = [json.dumps({"id": number}, indent=2) for number in (1, 2)]
    assert tried("\n".join(records)) == records


def test_lines_need_not_be_json():
    assert tried('{"id": 1}\n  plain text \n{"cut": \n[INFO] up\n') == [
        '{"id": 1}',
        "  plain text ",
        '{"cut":',
        "[INFO] up",
    ]


@pytest.mark.parametrize(("source", "build"), [(KINESIS, kinesis_event), (SQS, sqs_event), (KAFKA, kafka_event)])
def test_events_are_read_pretty_or_one_a_line(source, build):
    assert tried(json.dumps(build(RECORDS), indent=4).encode("utf-16"), source=source) == RECORDS
    assert tried("\n".join(json.dumps(build([record])) for record in RECORDS), source=source) == RECORDS


def test_an_s3_notification_is_a_record_and_no_lambda_event():
    notice = '{"Records": [{"eventSource": "aws:s3"}]}'
    assert tried(notice, source=SQS) == [notice]


def test_whole_takes_binary_and_key_and_header_reach_the_expressions():
    Path("click.gz").write_bytes(gzip.compress(b"1"))
    route = write_route(KAFKA, 'decode = ["gzip"]', FIFO, "group_by = \"join('-', [key, headers.origin])\"")

    result = headrace_json("try", route, "click.gz", "--whole", "--key", "k", "--header", "origin=web")

    assert [(entry["MessageBody"], entry["MessageGroupId"]) for entry in result["requests"]["main"]] == [("1", "k-web")]


def test_binary_data_and_objects_are_marked_in_json():
    route = write_route(KINESIS, '[sink]\ntype = "AwsS3"\nbucket = "blocks"')
    result = headrace_json("try", route, "--whole", input=b"\xff\x00")
    assert result["records"][0]["data_base64"] == result["requests"]["main"][0]["Body_base64"] == "/wA="


def test_the_table_gives_each_fate_and_a_dead_letter_fails_the_command():
    write("routes/steps.py", "def half(message):\n    print('seen')\n    return 1 / (b'zero' not in message.value())")
    write_route(KINESIS, PAID, python_filter("steps.half"), FIFO)
    records = '{"status": "paid"}\n{"status": "open"}\n{"status": "paid", "zero": 0}'

    output = headrace("try", "orders", "--requests", input=records, code=1).stdout

    assert "2       main  dropped      filter 1 is false: data.status == 'paid'" in output
    assert "3       main  dead letter  steps.half raised ZeroDivisionError at steps.py:3" in output
    assert '"MessageBody": "1.0"' in output
    assert output.endswith("main: sent 1, dropped 1, dead letter 1\n")
    assert len(headrace_json("try", "orders", input=records, code=1)["records"]) == 3


@pytest.mark.parametrize("terminal", [False, True])
def test_a_record_is_shown_as_text_and_cannot_steer_the_terminal(terminal, monkeypatch):
    monkeypatch.setattr("headrace_cli.terminal.out._force_terminal", terminal)
    output = headrace("try", write_route(KINESIS, FIFO), input="[bold]:smile:[/x] \x1b[2J\u202e\x9b").stdout
    assert r"[bold]:smile:[/x] \x1b[2J\u202e\x9b" in output


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"\n\n", [], "holds no record"),
        (b'{"a": 1}\n{"city": "K\xf6ln"}', [], "line 2 is not UTF-8"),
        (json.dumps(kinesis_event([1]), indent=2)[:-9], [], "is not valid JSON"),
        ("// sample\n" + json.dumps(kinesis_event([1]), indent=2), [], "on line 1"),
        (json.dumps(kinesis_event([Message(1, timestamp=1767225600000)])), [], "in seconds"),
        (json.dumps(sqs_event([1])), [], "not a whole Lambda event from Kinesis"),
        (json.dumps(kinesis_event([1])), ["--key", "k"], "has its own keys"),
        ("1", ["--header", "a=b"], "no headers"),
        ("1", ["--header", "a"], "NAME=VALUE"),
        ("", ["absent.jsonl"], "absent.jsonl: No such file"),
        ("", ["routes"], "routes: Is a directory"),
    ],
)
def test_wrong_input_gets_its_cause(data, options, message):
    assert message in headrace("try", write_route(KINESIS, FIFO), *options, input=data, code=2).stderr


def test_wrong_routes_get_their_cause():
    assert "only text" in headrace("try", write_route(SQS, FIFO), "--whole", input=b"\xff", code=2).stderr
    assert (
        "orders.toml:1: source.stream_name"
        in headrace("try", write_route('[source]\ntype = "Kinesis"', FIFO), input="1", code=2).stderr
    )
    assert "cannot be read" in headrace("try", "ordres", input="1", code=2).stderr


def test_a_record_without_fields_says_why():
    lines = ['{"status": "paid",}', "paid", '[{"status": "paid"}]', '{"status": "open", "n": NaN}']
    records = headrace_json("try", write_route(KINESIS, PAID, FIFO), input="\n".join(lines), code=1)["records"]
    assert [record["status"] for record in records] == ["dead_letter", *["dropped"] * 3]
    assert ("does not parse" in records[0]["reason"], "column 1" in records[0]["detail"]) == (True, True)
    assert [record["reason"].removeprefix("filter 1 is false: data.status == 'paid'") for record in records[1:]] == [
        " (the record is not JSON)",
        ' (the record is an array, which "json_array" in `decode` would split)',
        "",
    ]


def test_an_array_is_one_record_and_the_command_says_so():
    assert "jq -c" in headrace("try", write_route(KINESIS, FIFO), input="[1, 2]").stderr


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public sample events")
@pytest.mark.parametrize(
    ("source", "pattern"), [(KINESIS, "kinesis*.json"), (SQS, "sqs*.json"), (KAFKA, "kafka*.json")]
)
def test_public_sample_events_are_taken_for_events(source, pattern):
    route, files = write_route(source, FIFO), list(SHARED.glob(f"events/*/{pattern}"))
    assert files
    for file in files:
        records = headrace_json("try", route, file)["records"]
        assert records
        assert not any("eventSourceARN" in (record.get("data") or "") for record in records), file
