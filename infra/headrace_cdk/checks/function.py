"""The function's network, its keys, and the files that it must find in its bundle."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from headrace.route import Route
from headrace.route.lines import KeyPath
from headrace.route.model import ExtendedDecoder, KafkaSource, PythonFilter, SchemaDecoder
from headrace.route.problems import Report
from headrace_cdk.bundling.user_files import REQUIREMENTS, user_files
from headrace_cdk.checks.route_file import RouteFile

_KEY = re.compile(
    r"(arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/)?(mrk-[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"
)


def check(file: RouteFile) -> None:
    function, report = file.route.function, file.report
    check_network("function", function.subnet_ids, function.security_group_ids, report)
    for key in function.kms_keys:
        if not _KEY.fullmatch(key):
            report.error(
                ("function", "kms_keys"),
                f"{key!r} cannot stand in a policy; give the key's ARN or id, which `aws kms describe-key` shows",
            )
    bundled = user_files(file.path)
    _decoders(file, bundled)
    importable = {Path(name).parts[0].removesuffix(".py") for name in bundled} | sys.stdlib_module_names
    for path, function_name in user_functions(file.route):
        module = function_name.partition(".")[0]
        if module not in importable and REQUIREMENTS not in bundled:
            report.error(
                path,
                f"the bundle would have no module {module!r}; move the function to {module}.py beside the route "
                f"file, or name its package in a {REQUIREMENTS} there",
            )


def user_functions(route: Route) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(route.source, KafkaSource) and route.source.apply_function:
        yield ("source", "apply_function"), route.source.apply_function
    for index, step in enumerate(route.filters):
        if isinstance(step, PythonFilter):
            yield ("filters", index, "function"), step.function


def check_network(table: str, subnets: Sequence[str], groups: Sequence[str], report: Report) -> None:
    if subnets and not groups:
        report.error((table, "security_group_ids"), "is missing; Lambda needs a security group in the subnets' VPC")
    for key, ids, prefix, most in (("subnet_ids", subnets, "subnet", 16), ("security_group_ids", groups, "sg", 5)):
        if len(ids) > most:
            report.error((table, key), f"Lambda takes up to {most}; remove {len(ids) - most}")
        for wrong in (given for given in ids if not re.fullmatch(rf"{prefix}-[0-9a-z]+", given)):
            report.error((table, key), f'{wrong!r} is not an id; write one such as "{prefix}-0123456789abcdef0"')


def _decoders(file: RouteFile, bundled: dict[str, Path]) -> None:
    for index, decoder in enumerate(file.route.source.decode):
        path = ("source", "decode", index)
        if isinstance(decoder, SchemaDecoder) and decoder.schema and Path(decoder.schema).as_posix() not in bundled:
            file.report.error(
                (*path, "schema"),
                "would be left out of the bundle; move it into the route file's folder, under a name without a "
                "leading dot, and give its path from there",
            )
        if decoder == "sqs_extended" or (isinstance(decoder, ExtendedDecoder) and not decoder.buckets):
            file.report.note(
                path,
                "names no bucket, so the stack lets the function read no payload, and such messages will wait; "
                'write {type = "sqs_extended", buckets = ["the-producers-bucket"]}',
            )
