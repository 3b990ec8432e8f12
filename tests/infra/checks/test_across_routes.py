import pytest

from headrace_cdk.arns import Place
from headrace_cdk.checks import check_files
from tests.infra.support import ACCOUNT, KINESIS, MSK, QUEUE, REGION, SQS, write_route


def check(folder):
    return check_files(sorted(folder.glob("*.toml")), Place(ACCOUNT, REGION))


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"source": SQS}, {"source": SQS}, "one route with several [[sink]]"),
        (
            {"source": SQS},
            {"source": {"type": "Sqs", "sqs_queue": f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/uploads"}},
            "reads this queue too",
        ),
        ({"source": MSK | {"group_id": "g"}}, {"source": MSK | {"group_id": "g"}}, "consumer group 'g'"),
        (
            {"sink": QUEUE | {"create": True}},
            {"source": SQS | QUEUE | {"type": "Sqs", "create": True}, "sink": QUEUE | {"queue_name": "z"}},
            "creates the queue",
        ),
        ({"name": "a_b"}, {"name": "A-b"}, "the same name"),
        (
            {"source": SQS, "sink": QUEUE | {"create": True}},
            {"source": SQS | {"queue_name": "out.fifo"}, "sink": QUEUE | {"queue_name": "uploads", "create": True}},
            "each wait for the next",
        ),
    ],
)
def test_two_routes_cannot_share_what_one_needs_for_itself(tmp_path, first, second, cause):
    write_route(tmp_path, **{"name": "first"} | first)
    write_route(tmp_path, **{"name": "second"} | second)
    (error,) = check(tmp_path).errors
    assert cause in error.message


def test_two_routes_may_read_one_stream_or_topic(tmp_path):
    for name, source in {"a": KINESIS, "b": KINESIS, "c": MSK, "d": MSK}.items():
        write_route(tmp_path, name, source)
    assert check(tmp_path).errors == []
