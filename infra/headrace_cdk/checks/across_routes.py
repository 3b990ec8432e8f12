"""What two routes of one deployment must not share."""

from collections.abc import Hashable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from headrace.route.lines import KeyPath
from headrace.route.model import AwsS3Sink, AwsSqsSink, KafkaSource, KinesisSource, SqsSource
from headrace_cdk import names
from headrace_cdk.arns import place_of_queue
from headrace_cdk.checks.route_file import RouteFile

Resource = tuple[str, str]
"""Its kind and its name."""


def check(files: Sequence[RouteFile]) -> None:
    owners: dict[Hashable, RouteFile] = {}
    for file in files:
        for claim, path, message in _claims(file):
            if (owner := owners.setdefault(claim, file)) is not file:
                file.report.error(path, message.replace("{other}", str(owner.path)))
        _sink_exports(file)
    _shared_queues(files)
    try:
        TopologicalSorter({reader: [creator] for reader, creator in source_creators(files).items()}).prepare()
    except CycleError as error:
        circle = error.args[1]
        next(file for file in files if file.route.name == circle[0]).report.error(
            ("source",),
            f"the routes {' > '.join(circle)} each wait for the next to create their queue; "
            "move create = true from one of their sinks to the source that reads that queue",
        )


def source_creators(files: Sequence[RouteFile]) -> dict[str, str]:
    """For each route whose source another route creates, the name of that other route."""
    creators = {resource: file.route.name for file in files for resource, _ in _created(file)}
    return {
        file.route.name: creator
        for file in files
        if (source := _source(file)) and (creator := creators.get(source)) and creator != file.route.name
    }


def _source(file: RouteFile) -> Resource | None:
    source = file.route.source
    if isinstance(source, KafkaSource):
        return None
    return ("stream", source.stream) if isinstance(source, KinesisSource) else ("queue", source.queue)


def _created(file: RouteFile) -> Iterator[tuple[Resource, KeyPath]]:
    if (source := _source(file)) and getattr(file.route.source, "create", False):
        yield source, ("source", "create")
    for path, sink in file.sinks.items():
        if isinstance(sink, AwsSqsSink) and sink.create:
            yield ("queue", sink.queue), (*path, "create")
        elif isinstance(sink, AwsS3Sink) and sink.create:
            yield ("bucket", sink.bucket), (*path, "create")


def _claims(file: RouteFile) -> Iterator[tuple[Hashable, KeyPath, str]]:
    """What the route needs for itself, and what to say if another has it."""
    route = file.route
    yield (
        ("route", names.hyphenated(route.name).lower()),
        ("name",),
        "{other} has the same name, but for case and _ or -; give one of them another",
    )
    for (kind, name), path in _created(file):
        yield (kind, name), path, f"{{other}} creates the {kind} {name!r} too; keep create = true in one of them"
    if isinstance(route.source, KafkaSource):
        for group in {route.source.consumer_group(route.name, topic) for topic in route.source.topics}:
            yield (
                ("group", group),
                ("source", "group_id"),
                f"{{other}} also reads as the consumer group {group!r}, which Lambda refuses; give each its own",
            )


def _sink_exports(file: RouteFile) -> None:
    seen: set[str] = set()
    for path, sink in file.sinks.items():
        if (name := names.hyphenated(sink.name)) in seen:
            file.report.error((*path, "name"), "differs from another sink's only by _ and -; choose another")
        seen.add(name)


def _shared_queues(files: Sequence[RouteFile]) -> None:
    readers = [(file, file.route.source) for file in files if isinstance(file.route.source, SqsSource)]
    for index, (file, source) in enumerate(readers):
        for other, other_source in readers[:index]:
            accounts = {place_of_queue(queue).account for queue in (source, other_source)} - {None}
            if source.queue == other_source.queue and len(accounts) <= 1:
                file.report.error(
                    ("source", "sqs_queue" if source.sqs_queue else "queue_name"),
                    f"{other.path} reads this queue too, so each route would miss the messages that the other "
                    "takes; make them one route with several [[sink]] tables",
                )
