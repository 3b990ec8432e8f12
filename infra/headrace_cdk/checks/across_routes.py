"""What two routes of one deployment must not share."""

from collections.abc import Hashable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from headrace.route.lines import KeyPath
from headrace_cdk import names
from headrace_cdk.arns import NamedResource
from headrace_cdk.checks.route_file import RouteFile
from headrace_cdk.sinks import sink_infra
from headrace_cdk.sources import source_infra


def check(files: Sequence[RouteFile]) -> None:
    owners: dict[Hashable, RouteFile] = {}
    for index, file in enumerate(files):
        for name, path, message in _exclusive_names(file):
            if (owner := owners.setdefault(name, file)) is not file:
                file.report.error(path, message.replace("{other}", str(owner.path)))
        for other in files[:index]:
            source_infra(file.route).check_beside(other.route, other.path, file.report)
        _sink_exports(file)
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
        if (source := source_infra(file.route).reads())
        and (creator := creators.get(source))
        and creator != file.route.name
    }


def _created(file: RouteFile) -> Iterator[tuple[NamedResource, KeyPath]]:
    if resource := source_infra(file.route).creates():
        yield resource, ("source", "create")
    for path, sink in file.sinks.items():
        if resource := sink_infra(sink, file.route).creates():
            yield resource, (*path, "create")


def _exclusive_names(file: RouteFile) -> Iterator[tuple[Hashable, KeyPath, str]]:
    """What the route needs for itself, and what to say if another has it."""
    yield (
        ("route", names.hyphenated(file.route.name).lower()),
        ("name",),
        "{other} has the same name, but for case and _ or -; give one of them another",
    )
    for (kind, name), path in _created(file):
        yield (kind, name), path, f"{{other}} creates the {kind} {name!r} too; keep create = true in one of them"


def _sink_exports(file: RouteFile) -> None:
    seen: set[str] = set()
    for path, sink in file.sinks.items():
        if (name := names.hyphenated(sink.name)) in seen:
            file.report.error((*path, "name"), "differs from another sink's only by _ and -; choose another")
        seen.add(name)
