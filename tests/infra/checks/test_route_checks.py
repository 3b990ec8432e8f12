from datetime import UTC, datetime

import pytest

from headrace_cdk.arns import Place
from headrace_cdk.checks import check_files
from tests.infra.support import ACCOUNT, KINESIS, MSK, OWN_KAFKA, QUEUE, REGION, ROOT, SECRET, SQS, write_route

HERE = Place(ACCOUNT, REGION)
FIFO = SQS | {"queue_name": "in.fifo"}
NETWORK = {"subnet_ids": ["subnet-01"], "security_group_ids": ["sg-01"]}
FAR_SECRET = SECRET.replace(REGION, "eu-west-1")
FUTURE = {"shard_iterator_type": "AT_TIMESTAMP", "timestamp": datetime(2999, 1, 1, tzinfo=UTC)}


def check(folder, target=HERE):
    return check_files(sorted(folder.glob("*.toml")), target)


@pytest.mark.parametrize(
    ("tables", "key", "fix"),
    [
        ({"source": FIFO | {"batch_size": 11}}, "source.batch_size", "write 10"),
        ({"source": FIFO | {"batch_window_seconds": 1}}, "source.batch_window_seconds", "remove it"),
        ({"source": SQS | {"batch_size": 11, "batch_window_seconds": 0}}, "source.batch_window_seconds", "write 1"),
        ({"source": SQS | {"region_name": "eu-west-1"}}, "source.region_name", "AWS_REGION=eu-west-1"),
        ({"source": KINESIS | FUTURE}, "source.timestamp", "a time that has passed"),
        ({"sink": [QUEUE | {"create": True, "region": "eu-west-1"}]}, "sink[1].region", "remove region"),
        ({"source": MSK, "function": {"timeout_seconds": 841}}, "function.timeout_seconds", "write 840"),
        ({"source": MSK | {"topics": ["ab", "cd"], "group_id": "g"}}, "source.group_id", "remove group_id"),
        ({"source": MSK | {"group_id": "two words"}}, "source.group_id", "set group_id"),
        ({"source": MSK | {"topics": ["t" * 200]}}, "source.group_id", "set group_id"),
        ({"source": MSK | {"topics": [".hidden"]}}, "source.topics", "another topic"),
        ({"source": MSK | {"auth": "plain", "secret": SECRET}}, "source.auth", 'write "iam"'),
        ({"source": MSK | {"auth": "iam", "secret": SECRET}}, "source.secret", "remove one"),
        ({"source": MSK | {"subnet_ids": ["subnet-01"]}}, "source.subnet_ids", "remove it"),
        ({"source": MSK | {"root_ca_secret": SECRET}}, "source.root_ca_secret", "remove it"),
        ({"source": MSK | {"cluster_arn": MSK["cluster_arn"].replace("1111", "9999")}}, "source.cluster_arn", "deploy"),
        ({"source": OWN_KAFKA | {"secret": None}}, "source.bootstrap_servers", "add secret"),
        ({"source": OWN_KAFKA | {"secret": "kafka-broker"}}, "source.secret", "complete ARN"),
        ({"source": OWN_KAFKA | {"subnet_ids": ["subnet-01"]}}, "source.security_group_ids", "is missing"),
        ({"source": OWN_KAFKA | {"security_group_ids": ["sg-01"]}}, "source.subnet_ids", "is missing"),
        (
            {"source": OWN_KAFKA | {"bootstrap_servers": [f"b{n}:9092" for n in range(11)]}},
            "source.bootstrap_servers",
            "up to 10",
        ),
        ({"function": {"subnet_ids": ["subnet-01"]}}, "function.security_group_ids", "is missing"),
        ({"function": NETWORK | {"subnet_ids": ["vpc-01"]}}, "function.subnet_ids", "subnet-0123"),
        (
            {"function": NETWORK | {"security_group_ids": [f"sg-{n}" for n in range(6)]}},
            "function.security_group_ids",
            "remove 1",
        ),
        ({"function": {"kms_keys": ["alias/orders"]}}, "function.kms_keys", "describe-key"),
        ({"source": MSK | {"apply_function": "my_dag.keep"}}, "source.apply_function", "my_dag.py beside"),
        ({"filters": [{"type": "Python", "function": "rules.keep"}]}, "filters[1].function", "rules.py beside"),
        ({"sink": [QUEUE | {"name": "a_b"}, QUEUE | {"name": "a-b"}]}, "sink[2].name", "choose another"),
    ],
)
def test_what_aws_would_refuse_is_an_error_with_its_line_and_fix(tmp_path, tables, key, fix):
    path = write_route(tmp_path, **tables)
    (error,) = check(tmp_path).errors
    assert (error.file, error.key) == (str(path), key)
    assert error.line
    assert fix in error.message


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        (MSK | {"secret": SECRET}, "kms_keys"),
        (OWN_KAFKA | {"secret": "kafka/login"}, "complete ARN"),
        (OWN_KAFKA | {"root_ca_secret": FAR_SECRET}, f"replicate it to {REGION}"),
        (MSK | {"topics": ["a"]}, "two characters"),
        (SQS | {"decode": ["sqs_extended"]}, "buckets ="),
        ({"type": "Sqs", "sqs_queue": f"https://sqs.{REGION}.amazonaws.com/444455556666/q"}, "resource policy"),
    ],
)
def test_what_only_may_go_wrong_is_a_note(tmp_path, source, advice):
    write_route(tmp_path, source=source)
    checked = check(tmp_path)
    (note,) = checked.notes
    assert (checked.errors, advice in note.message) == ([], True)


@pytest.mark.parametrize(("source", "target"), [(OWN_KAFKA, HERE), (MSK | {"auth": "mtls"}, Place())])
def test_a_kafka_login_must_be_in_the_functions_region(tmp_path, source, target):
    write_route(tmp_path, source=source | {"secret": FAR_SECRET})
    (error,) = check(tmp_path, target).errors
    assert (error.key, f"replicate it to {REGION}" in error.message) == ("source.secret", True)


def test_a_secret_that_the_function_reads_itself_may_be_in_any_region(tmp_path):
    registry = {"type": "avro", "framing": "confluent", "registry_url": "https://r.invalid", "secret": FAR_SECRET}
    sink = {"type": "AirflowDagRun", "url": "https://a.invalid", "dag_id": "load", "secret": FAR_SECRET}
    write_route(tmp_path, source=KINESIS | {"decode": [registry]}, sink=sink | {"root_ca_secret": FAR_SECRET})
    checked = check(tmp_path)
    assert checked.errors + checked.notes == []


def test_a_schema_file_outside_the_bundle_is_an_error(tmp_path):
    (tmp_path / "order.avsc").write_text('"string"')
    write_route(tmp_path / "routes", source=KINESIS | {"decode": [{"type": "avro", "schema": "../order.avsc"}]})
    assert [error.key for error in check(tmp_path / "routes").errors] == ["source.decode[1].schema"]


def test_the_problems_of_all_files_come_at_once(tmp_path):
    write_route(tmp_path, "a", KINESIS | {"stream": "typo"})
    write_route(tmp_path, "b", FIFO | {"batch_size": 100, "batch_window_seconds": 5})
    keys = [error.key for error in check(tmp_path).errors]
    assert keys == ["source.stream", "source.batch_size", "source.batch_window_seconds"]


def test_the_shipped_routes_need_only_the_users_cluster():
    without_credentials = check(ROOT / "routes", Place())
    assert (without_credentials.errors, [note.key for note in without_credentials.notes]) == (
        [],
        ["source.cluster_arn"],
    )
    assert [error.key for error in check(ROOT / "routes").errors] == ["source.cluster_arn"]


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*/*.toml")), ids=lambda path: path.parent.name)
def test_the_examples_could_be_deployed(example):
    assert check_files([example]).errors == []
