"""Telling Airflow's own answers from those of a proxy or gateway, which can have any status and any body."""

import re
from datetime import datetime
from typing import Any

from headrace.airflow.transport import Reply

_FIELDS = (
    (r".*/queuedEvents?(/.*)?", "queued_events"),
    (r"/assets/events", "asset_events"),
    (r"/datasets/events", "dataset_events"),
    (r"/dags/[^/]+(/details)?", "dag_id"),
    (r"/dags/[^/]+/dagRuns/[^/]+", "dag_id"),
)
"""A field that Airflow's answer for each path has."""


def major_version_in(body: Any) -> int | None:
    version = body.get("version") if isinstance(body, dict) else None
    found = re.match(r"([2-9])\.\d+\.\d+", version) if isinstance(version, str) else None
    return int(found[1]) if found else None


def is_answer_for(path: str, body: Any) -> bool:
    if not isinstance(body, dict):
        return False
    if path == "/version":
        return major_version_in(body) is not None
    field = next((field for pattern, field in _FIELDS if re.fullmatch(pattern, path)), None)
    return field is None or isinstance(body.get(field), str) or _are_objects(body.get(field))


def is_page_of(key: str, body: Any) -> bool:
    return isinstance(body, dict) and _are_objects(body.get(key)) and type(body.get("total_entries")) is int


def acceptance(sent: Any, body: Any) -> dict[str, Any] | None:
    """The id of the run that was sent, or the stored event's id and time."""
    if not isinstance(body, dict):
        return None
    if "dag_run_id" in sent:
        return {"dag_run_id": sent["dag_run_id"]} if body.get("dag_run_id") == sent["dag_run_id"] else None
    try:
        datetime.fromisoformat(body["timestamp"])
    except (KeyError, TypeError, ValueError):
        return None
    return {"id": body["id"], "timestamp": body["timestamp"]} if type(body.get("id")) is int else None


def is_own_refusal(reply: Reply) -> bool:
    body = reply.body
    if reply.status < 400 or not isinstance(body, dict):
        return False
    if body.keys() == {"detail"}:
        # Airflow 3 names what it misses. The bare words come from a web framework that does not know the path.
        return str(body["detail"]).lower().rstrip(".") != "not found"
    return "airflow" in str(body.get("type"))  # Airflow 2 links to its manual.


def blames_the_content(body: dict[str, Any]) -> bool:
    """A 422 for anything else would come for every record, and must not make them all dead letters."""
    detail = body.get("detail")
    if isinstance(detail, dict):
        return {"reason", "statement"} <= detail.keys()  # The database refused a value.
    places = [entry.get("loc") for entry in detail if isinstance(entry, dict)] if isinstance(detail, list) else []
    return any(isinstance(place, list) and place[:2] in (["body", "extra"], ["body", "conf"]) for place in places)


def _are_objects(entries: Any) -> bool:
    return isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)
