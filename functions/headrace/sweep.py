"""Once a minute: wake DAGs whose events Airflow stranded, and count what waits for a replay."""

from itertools import islice
from typing import Any

from headrace.model import counters
from headrace.model.deadline import Deadline
from headrace.model.errors import NotNow
from headrace.outlet import Outlet
from headrace.pipeline import Pipeline
from headrace.state.failure_objects import FailureObjects

_MOST_COUNTED = 1000


def sweep(pipeline: Pipeline, failures: FailureObjects, function_name: str, deadline: Deadline) -> dict[str, Any]:
    services = pipeline.services
    unfinished: dict[str, str] = {}

    def sweep_sink(outlet: Outlet) -> None:
        try:
            outlet.sink.sweep(deadline)
        except NotNow as cause:
            unfinished[outlet.name] = str(cause)

    services.side_by_side(sweep_sink, pipeline.outlets)
    if pipeline.source.has_failure_objects:
        try:
            services.count(counters.FAILURE_OBJECTS, len(list(islice(failures.keys(function_name), _MOST_COUNTED))))
        except NotNow as cause:
            unfinished["failure objects"] = str(cause)
    if unfinished:
        services.log.warning("The sweep is not finished", extra={"causes": unfinished})
    return {"batchItemFailures": [], "unfinished": unfinished}
