import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.route import RouteError, load_route, read_route
from tests.function.routes import ASSET, ASSET_SINK, DAG_RUN, KAFKA, KINESIS, QUEUE, SQS

QUEUE_URL = "https://sqs.us-east-1.amazonaws.com/123456789012/in"
PLAIN = f"""[source]
type = "Sqs"
sqs_queue = "{QUEUE_URL}"
decode = ["gzip"]
batch_size = 50

[sink]
type = "AirflowAsset"
url = "https://airflow.example.com"
secret = "airflow/login"
asset = "Köln"
"""


@pytest.fixture
def file(tmp_path):
    def file(*pieces, name="orders.toml"):
        content = pieces[0] if isinstance(pieces[0], bytes) else "\n".join(pieces).encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return file


def problems(path):
    with pytest.raises(RouteError) as raised:
        load_route(path)
    return raised.value.problems


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.encode("utf-16-le"),
        PLAIN.encode("utf-16-be"),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace('type = "Sqs"', 'scheme = "sqs"').encode(),
        PLAIN.replace("AirflowAsset", "airflow_asset").replace("gzip", "GZIP").encode(),
        PLAIN.replace("[source]", "[Source]").replace("batch_size", "Batch-Size").encode(),
        PLAIN.replace('= "', '= " ').replace('"\n', ' "\n').encode(),
        PLAIN.replace(QUEUE_URL, "arn:aws:sqs:us-east-1:123456789012:in").encode(),
        PLAIN.replace('["gzip"]', '"gzip"').replace("50", '"50"').encode(),
        PLAIN.replace("example.com", "example.com/api/v2/").replace("[sink]", "[[sink]]").encode(),
    ],
)
def test_files_as_people_save_and_type_them_give_the_same_route(file, saved):
    assert load_route(file(PLAIN)) == load_route(file(saved))


def test_one_topic_may_be_a_string_and_a_stream_an_arn(file):
    assert load_route(file(KAFKA.replace('["topic"]', '"topic"'), ASSET)).source.topics == ("topic",)
    arn = "arn:aws:kinesis:us-east-1:123456789012:stream/orders"
    assert load_route(file(KINESIS.replace('"stream"', f'"{arn}"'), ASSET)).source.stream_arn == arn


def test_arguments_and_prefixes_stay_as_they_are_written(file):
    function = '[[filters]]\ntype = "Python"\nfunction = "a.b"\nargs = [" X "]\nkwargs = { Some-Key = " Y " }'
    route = load_route(file(KINESIS, function, '[sink]\ntype = "AwsS3"\nbucket = "out"\nprefix = " P/"'))
    assert (route.filters[0].args, route.filters[0].kwargs) == ((" X ",), {"Some-Key": " Y "})
    assert route.sinks[0].prefix == " P/"


def where(expression):
    return f"[[filters]]\ntype = \"Where\"\nexpression = '''{expression}'''"


@pytest.mark.parametrize(
    ("pieces", "line", "key", "fix"),
    [
        ([KINESIS, "batch_sise = 5", ASSET], 4, "source.batch_sise", 'did you mean "batch_size"'),
        ([KINESIS, "batch_size = 0", ASSET], 4, "source.batch_size", "from 1 to 10000"),
        ([KINESIS.replace("Kinesis", "Kinesys"), ASSET], 2, "source.type", 'did you mean "Kinesis"'),
        ([KINESIS, 'decode = ["json"]', ASSET], 4, "source.decode[1]", "remove it"),
        ([KINESIS, 'shard_iterator_type = "AT_TIMESTAMP"', ASSET], 1, "source.timestamp", "needs a time"),
        ([KAFKA, "commit_offset = false", ASSET], 5, "source.commit_offset", "remove this key"),
        ([SQS, "delete_message_on_reception = false", ASSET], 4, "source.delete_message_on_reception", "remove"),
        ([SQS, 'message_filtering = "jsonpath"', ASSET], 1, "source.message_filtering_config", "JSONPath"),
        ([KINESIS], None, "sink", "add a [sink]"),
        ([ASSET], None, "source", "add a [source]"),
        ([KINESIS, ASSET, QUEUE], 8, "sink[2].name", "a name of its own"),
        ([KINESIS, ASSET_SINK], 4, "sink[1].mwaa_environment", "add mwaa_environment or url"),
        ([KINESIS, ASSET, 'password = "hunter2"'], 8, "sink[1].password", "Secrets Manager"),
        ([KINESIS, ASSET_SINK, 'url = "https://me:hunter2@host"'], 7, "sink[1].url", "go in `secret`"),
        ([KINESIS, DAG_RUN.replace("consumer", "d" * 51)], 6, "sink[1].dag_id", "web_login"),
        ([SQS, QUEUE.replace("out.fifo", "queue")], 4, "sink[1]", "name another queue"),
        ([KINESIS, where("data.a = 1"), ASSET], 6, "filters[1].expression", "not valid JMESPath"),
        ([KINESIS, where("status == 'paid'"), ASSET], 6, "filters[1].expression", "write data.status"),
        ([KINESIS, where('data.status == "paid"'), ASSET], 6, "filters[1].expression", "single quotes"),
        ([KINESIS, where("lower(data.a)"), ASSET], 6, "filters[1].expression", "no function lower()"),
        ([KINESIS, where("contains(data.a)"), ASSET], 6, "filters[1].expression", "takes 2 arguments"),
        ([SQS, '[[filters]]\ntype = "RollbackBuffer"\nmin_depth = 6', QUEUE], 5, "filters[1].type", "FIFO"),
        ([KINESIS, "create = True", ASSET], 4, "create", "lower case"),
        ([KINESIS.replace('"stream"', "\u201cstream\u201d"), ASSET], 3, "stream_name", "curly quotes"),
    ],
)
def test_a_mistake_gives_the_file_the_line_the_key_and_the_fix(file, pieces, line, key, fix):
    path = file(*pieces)
    (problem,) = problems(path)
    assert (problem.file, problem.line, problem.key) == (str(path), line, key)
    assert fix in problem.message
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize(
    "expression",
    ["data.items[?price > `1`].name", "sort_by(data, &age)[0]", "{a: data.x, b: key}", "data | length(rows)", "@"],
)
def test_fields_below_the_top_may_have_any_name(file, expression):
    assert load_route(file(KINESIS, where(expression), ASSET)).filters[0].expression == expression


def test_every_problem_is_given_at_once(file):
    found = problems(file('nmae = "x"', KINESIS, "generation = 0", where("("), ASSET, "settle_seconds = -1"))
    assert [problem.line for problem in found] == [1, 5, 8, 13]


def test_a_file_whose_stem_cannot_be_a_name_must_give_one(file):
    assert problems(file(KINESIS, ASSET, name="my orders.toml"))[0].key == "name"
    assert load_route(file('name = "orders"', KINESIS, ASSET, name="my orders.toml")).name == "orders"


def test_unreadable_files_are_named(file, tmp_path):
    assert "cannot be read" in problems(tmp_path / "absent.toml")[0].message
    assert "save it as UTF-8" in problems(file(PLAIN.encode("cp1252")))[0].message


def test_poller_keys_and_an_unset_wake_get_notes(file):
    _, notes = read_route(file(KAFKA, "poll_interval = 5", "commit_offset = true", ASSET))
    assert [note.key for note in notes] == ["source.poll_interval", "sink[1].wake"]


@pytest.mark.parametrize(("source", "seconds", "warned"), [(KINESIS, 240, 0), (KINESIS, 300, 1), (SQS, 60, 1)])
def test_a_timeout_that_outlasts_fifo_deduplication_gets_a_warning(file, source, seconds, warned):
    _, notes = read_route(file(source, QUEUE, f"[function]\ntimeout_seconds = {seconds}"))
    assert [note.key for note in notes] == ["function.timeout_seconds"] * warned


def test_overrides_replace_and_remove_keys(file):
    overrides = {"sinks": {"main": {"queue_name": None, "queue_url": QUEUE_URL}}}
    assert load_route(file(KINESIS, QUEUE), overrides).sinks[0].queue == "in"


TOML_VALUES = [
    "1",
    "-1",
    "1.5",
    "nan",
    "true",
    '""',
    '"x"',
    "[]",
    "[1]",
    "[[1]]",
    "{}",
    "[{}]",
    "2026-01-01",
    "09:00:00",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.data())
def test_no_damage_to_a_file_gives_a_traceback(tmp_path_factory, data):
    source = data.draw(st.sampled_from([KINESIS, SQS, KAFKA]))
    lines = "\n".join([source, 'decode = ["gzip"]', where("data"), ASSET, "[function]", "memory_mb = 128"]).split("\n")
    for at in data.draw(st.lists(st.integers(0, len(lines) - 1), min_size=1, max_size=3)):
        changed = [f"{lines[at].partition(' =')[0].strip('[]')} = {value}" for value in TOML_VALUES]
        lines[at] = data.draw(st.sampled_from(["", *changed]) | st.text(max_size=8))
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_text("\n".join(lines), encoding="utf-8")
    try:
        said = [load_route(path).name]
    except RouteError as error:
        said = [problem.message for problem in error.problems]
    assert said
    assert all(said)
