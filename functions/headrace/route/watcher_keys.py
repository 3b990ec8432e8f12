"""Arguments of Airflow's watchers that a route has no use for, or cannot honour."""

from typing import Any

from headrace.route.lines import KeyPath
from headrace.route.problems import Report

POLLER_KEYS = frozenset(
    {
        "aws_conn_id",
        "botocore_config",
        "dlq_topic",
        "kafka_config_id",
        "max_messages",
        "num_batches",
        "poll_interval",
        "poll_timeout",
        "trigger_queue",
        "verify",
        "visibility_timeout",
        "wait_time_seconds",
        "waiter_delay",
        "waiter_max_attempts",
    }
)

ALWAYS_TRUE = {
    "commit_offset": "Lambda always commits offsets once records are delivered; remove this key, "
    "and give the route a group_id of its own if another consumer needs the same messages",
    "delete_message_on_reception": "Lambda always deletes a message once it is delivered; remove this key, "
    "and any task that deletes messages itself",
}


def without_watcher_keys(table: dict[str, Any], path: KeyPath, report: Report) -> dict[str, Any]:
    kept = {}
    for key, value in table.items():
        if key in POLLER_KEYS:
            report.note((*path, key), "only steers Airflow's poller and has no effect here; it can be removed")
        elif key not in ALWAYS_TRUE:
            kept[key] = value
        elif str(value).strip().lower() != "true":
            report.error((*path, key), ALWAYS_TRUE[key])
    return kept
