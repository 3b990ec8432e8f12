"""Only a component's own files may ask whether something is of its type. All other code asks the component."""

import ast
from pathlib import Path

import pytest

from headrace.config.table import ComponentConfig
from headrace.model.loading import component_names
from headrace.route.components import config_class

ROOT = Path(__file__).parents[2]
EXEMPT = {
    ROOT / "cli/headrace_cli/migration",  # It translates the arguments of each of Airflow's watchers.
    ROOT / "functions/headrace/task.py",  # It reads stored receipts inside Airflow, and can import no component.
}
KINDS = ("sources", "sinks", "filters")


def words_of(kind, name):
    """The type, its folder, and its classes on every side, with the bases that only some components have."""
    config = config_class(kind, name)
    general = {base for other in ComponentConfig.__subclasses__() for base in other.__mro__}
    files = [*ROOT.glob(f"functions/headrace/{kind}/{name}/runtime.py"), *ROOT.glob(f"*/headrace_*/{kind}/{name}.py")]
    classes = [node for file in files for node in ast.parse(file.read_text()).body if isinstance(node, ast.ClassDef)]
    return (
        {config.__struct_config__.tag}
        | {base.__name__ for base in config.__mro__ if base not in general}
        | {node.name for node in classes if not node.name.startswith("_")}
    )


WORDS = {(kind, name): words_of(kind, name) for kind in KINDS for name in component_names(kind)}
EVERY_WORD = set().union(*WORDS.values())


def deciding_parts(node):
    """The parts of a node by which it chooses what to do."""
    match node:
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, classes]):
            return [classes]
        case ast.Compare(left=left, comparators=others):
            return [left, *others]
        case ast.MatchClass(cls=pattern) | ast.MatchValue(value=pattern):
            return [pattern]
        case ast.Dict(keys=keys) if 2 * sum(bool(spelled(key) & EVERY_WORD) for key in keys) >= len(keys):
            return keys  # A single label such as "Kafka" among others makes no table by type.
    return []


def spelled(node):
    match node:
        case ast.Attribute(attr="component"):
            return {".component"}
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
            return {word}
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
            return set().union(*map(spelled, parts))
        case ast.BinOp(left=left, right=right):
            return spelled(left) | spelled(right)
    return set()


def type_tests(code, own_words=frozenset()):
    forbidden = (EVERY_WORD | {".component"}) - own_words
    nodes = ast.walk(ast.parse(code))
    return [node for node in nodes if any(spelled(part) & forbidden for part in deciding_parts(node))]


@pytest.mark.parametrize("side", ["functions", "infra", "cli"])
def test_no_module_tests_for_the_type_of_a_component_that_it_is_no_part_of(side):
    files = [file for file in (ROOT / side).rglob("*.py") if EXEMPT.isdisjoint([file, *file.parents])]
    offences = []
    for file in files:
        parts = file.relative_to(ROOT).with_suffix("").parts
        for node in type_tests(file.read_text(), WORDS.get(parts[2:4], set())):
            offences.append(f"{file.relative_to(ROOT)}:{node.lineno}: {ast.unparse(node)}")
    assert files
    assert offences == []


@pytest.mark.parametrize(
    "code",
    [
        "isinstance(sink, AwsSqsSink | None)",
        "isinstance(sink, (config.AirflowSink, int))",
        "isinstance(step, RollbackBuffer)",
        "source.type == 'Kafka'",
        "source.type in ('Sqs', 'Kinesis')",
        "sink.component != 'aws_s3'",
        "{'AwsS3': grant}",
        "match source:\n case KinesisSource(): pass",
        "match source.type:\n case 'Sqs': pass",
    ],
)
def test_each_way_to_test_for_a_type_is_noticed(code):
    assert len(type_tests(code)) == 1
