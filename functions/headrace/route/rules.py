"""Which keys of a route go together."""

import re
from collections.abc import Mapping
from pathlib import Path

from headrace.model.expression import syntax_problem
from headrace.route import model
from headrace.route.lines import KeyPath
from headrace.route.problems import Report

_SOURCE = ("source",)
_MWAA_LONGEST_DAG_ID = 50


def check(
    source: model.SourceConfig | None,
    filters: Mapping[KeyPath, model.FilterConfig],
    sinks: Mapping[KeyPath, model.SinkConfig],
    function: model.Function | None,
    folder: Path,
    report: Report,
) -> None:
    """Check the tables that were readable, so that one error hides no other."""
    if isinstance(source, model.KinesisSource):
        _kinesis(source, report)
    elif isinstance(source, model.SqsSource):
        _sqs(source, report)
    elif isinstance(source, model.KafkaSource):
        _kafka(source, report)
    for index, decoder in enumerate(source.decode if source else ()):
        if isinstance(decoder, model.SchemaDecoder) and decoder.schema and not (folder / decoder.schema).is_file():
            report.error(
                (*_SOURCE, "decode", index, "schema"),
                f"there is no file {decoder.schema!r}; give its path from the route file's folder",
            )
    _filters(filters, source, report)
    _sinks(sinks, source, report)
    if function and function.security_group_ids and not function.subnet_ids:
        report.error(("function", "subnet_ids"), "is missing; security_group_ids need the subnets of their VPC")
    if function and any(isinstance(sink, model.AwsSqsSink) and sink.fifo for sink in sinks.values()):
        _deduplication_window(source, function, report)


def check_decoder(decoder: object, path: KeyPath, report: Report) -> None:
    if not isinstance(decoder, model.SchemaDecoder) or decoder.schema:
        return
    if decoder.framing == "none":
        report.error((*path, "schema"), 'is missing; name a schema file, or set framing = "confluent" or "glue"')
    elif decoder.framing == "confluent" and not decoder.registry_url:
        report.error((*path, "registry_url"), "is missing; give the registry's URL, or a schema file in `schema`")


def _deduplication_window(source: model.SourceConfig | None, function: model.Function, report: Report) -> None:
    # A stream's batch comes again after the timeout, and a queue's after a visibility timeout of six times that.
    longest = 45 if isinstance(source, model.SqsSource) else 240
    if function.timeout_seconds > longest:
        report.note(
            ("function", "timeout_seconds"),
            "is so long that after a crash the batch can come again later than the five minutes in which a FIFO "
            f"queue drops repeats; write {longest} or less",
        )


def _one_of(table: model.Table, first: str, second: str, path: KeyPath, report: Report) -> None:
    if getattr(table, first) and getattr(table, second):
        report.error((*path, second), f"cannot stand beside {first}; keep one of the two")
    elif not getattr(table, first) and not getattr(table, second):
        report.error((*path, first), f"is missing; add {first} or {second}")


def _start(source: model.KinesisSource | model.KafkaSource, key: str, report: Report) -> None:
    start, path = getattr(source, key), (*_SOURCE, "timestamp")
    if start == "AT_TIMESTAMP" and source.timestamp is None:
        report.error(path, "is missing; AT_TIMESTAMP needs a time such as 2026-01-31T09:00:00Z")
    elif source.timestamp and start != "AT_TIMESTAMP":
        report.error(path, f'would be ignored; add {key} = "AT_TIMESTAMP", or remove it')
    elif source.timestamp and source.timestamp.tzinfo is None:
        report.error(path, "has no time zone; add Z for UTC, or an offset such as +01:00")
    if start == "LATEST":
        report.note(
            (*_SOURCE, key),
            "LATEST can skip records that arrive while the mapping is created or updated; "
            'prefer "AT_TIMESTAMP" with a timestamp',
        )


def _kinesis(source: model.KinesisSource, report: Report) -> None:
    _one_of(source, "stream_name", "stream_arn", _SOURCE, report)
    _start(source, "shard_iterator_type", report)
    if source.create and source.stream_arn:
        report.error((*_SOURCE, "stream_arn"), "names a stream that exists; with create = true, give stream_name")


def _queue(table: model.SqsSource | model.AwsSqsSink, url_key: str, path: KeyPath, report: Report) -> None:
    _one_of(table, url_key, "queue_name", path, report)
    if table.create and not table.queue_name and getattr(table, url_key):
        report.error((*path, url_key), "names a queue that exists; with create = true, give queue_name")
    region_key = "region" if isinstance(table, model.AwsSqsSink) else "region_name"
    region, in_url = getattr(table, region_key), model.region_of_queue(getattr(table, url_key))
    if region and in_url and region != in_url:
        report.error((*path, region_key), f"differs from the Region in {url_key}; write {in_url!r}, or remove it")


def _sqs(source: model.SqsSource, report: Report) -> None:
    _queue(source, "sqs_queue", _SOURCE, report)
    if source.message_filtering is None:
        if source.message_filtering_config or source.message_filtering_match_values is not None:
            report.error((*_SOURCE, "message_filtering"), 'is missing; add "literal", "jsonpath" or "jsonpath-ext"')
    elif source.message_filtering == "literal":
        if not source.message_filtering_match_values:
            report.error((*_SOURCE, "message_filtering_match_values"), "is missing; list the bodies to let through")
    elif not source.message_filtering_config:
        report.error((*_SOURCE, "message_filtering_config"), 'is missing; add a JSONPath such as "$.table"')


def _kafka(source: model.KafkaSource, report: Report) -> None:
    _one_of(source, "cluster_arn", "bootstrap_servers", _SOURCE, report)
    _start(source, "starting_position", report)
    if len(set(source.topics)) < len(source.topics):
        report.error((*_SOURCE, "topics"), "names a topic twice; keep each once")
    if source.authentication not in ("iam", "none") and not source.secret:
        report.error((*_SOURCE, "secret"), f"is missing; {source.auth} needs the Secrets Manager secret of its login")
    if not source.apply_function and (source.apply_function_args or source.apply_function_kwargs):
        report.error((*_SOURCE, "apply_function"), "is missing; name the function that takes these arguments")


def _expression(text: str | None, path: KeyPath, report: Report) -> None:
    if text is not None and (problem := syntax_problem(text)):
        report.error(path, problem)


def _filters(filters: Mapping[KeyPath, model.FilterConfig], source: model.SourceConfig | None, report: Report) -> None:
    buffered = False
    for path, step in filters.items():
        if isinstance(step, model.WhereFilter | model.MapFilter):
            _expression(step.expression, (*path, "expression"), report)
        elif isinstance(step, model.RollbackBufferFilter):
            if buffered:
                report.error((*path, "type"), "a route has one RollbackBuffer; keep the deeper one")
            if isinstance(source, model.SqsSource) and not source.fifo:
                report.error((*path, "type"), "RollbackBuffer needs its events in order; read from a FIFO queue")
            buffered = True


def _sinks(sinks: Mapping[KeyPath, model.SinkConfig], source: model.SourceConfig | None, report: Report) -> None:
    names = set()
    for path, sink in sinks.items():
        if sink.name.lower() in names:
            report.error((*path, "name"), f"another sink is also named {sink.name!r}; give each a name of its own")
        names.add(sink.name.lower())
        _expression(sink.where, (*path, "where"), report)
        if isinstance(sink, model.AirflowSink):
            _airflow(sink, path, report)
        if isinstance(sink, model.AirflowAssetSink) and source:
            _asset(sink, source, path, report)
        if isinstance(sink, model.AwsSqsSink):
            _queue(sink, "queue_url", path, report)
            _expression(sink.group_by, (*path, "group_by"), report)
            if isinstance(source, model.SqsSource) and _same_queue(source, sink):
                report.error(path, "sends to the queue that the route reads, without end; name another queue")


def _same_queue(source: model.SqsSource, sink: model.AwsSqsSink) -> bool:
    return bool(sink.queue) and (source.sqs_queue, source.queue_name) == (sink.queue_url, sink.queue_name)


def _airflow(sink: model.AirflowSink, path: KeyPath, report: Report) -> None:
    _one_of(sink, "mwaa_environment", "url", path, report)
    if sink.url and not sink.secret:
        report.error((*path, "secret"), "is missing; name a secret that holds username and password, or token")
    if sink.mwaa_environment and sink.secret and not sink.url:
        report.error((*path, "secret"), "is for url; MWAA is reached with the function's own role, so remove it")
    if sink.root_ca_secret and not (sink.url or "").startswith("https://"):
        report.error((*path, "root_ca_secret"), "is for a url that begins with https://; remove it")
    if sink.url and re.match(r"http://(?!localhost|127\.)", sink.url):
        report.note((*path, "url"), "sends the login and the records unencrypted; prefer https://")
    invokes = sink.mwaa_environment and sink.auth == "invoke"
    if isinstance(sink, model.AirflowDagRunSink) and invokes and len(sink.dag_id) > _MWAA_LONGEST_DAG_ID:
        report.error(
            (*path, "dag_id"),
            f'is longer than the {_MWAA_LONGEST_DAG_ID} characters that MWAA\'s API takes; add auth = "web_login"',
        )


def _asset(sink: model.AirflowAssetSink, source: model.SourceConfig, path: KeyPath, report: Report) -> None:
    if sink.one_event_per_record(source) and sink.wake is None:
        report.note(
            (*path, "wake"),
            "is not set, so the last events of a burst can wait for the next message before a run takes them; "
            "set wake = true if your tasks pass over an event that has no payload, else wake = false",
        )
    if sink.batch and not isinstance(source, model.KafkaSource):
        report.note((*path, "batch"), "has no effect, as Kinesis and SQS records always come in a message_batch")
