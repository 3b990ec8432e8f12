"""The steps from a watcher to its route that leave no gap, and what behaves differently afterwards."""

from typing import Any

from headrace_cli.migration.draft import Draft

_DEPLOY = "Run `cdk deploy --all`, then `headrace doctor`."


def explain_watchers(draft: Draft, connection: Any, group_id: str | None) -> None:
    source = draft.source
    assets = ", ".join(sink["asset"] if isinstance(sink["asset"], str) else "the asset" for sink in draft.sinks)
    remove = (
        f"Remove `watchers=` from {assets}, and wait until Airflow has read the changed file. "
        "Keep the asset and its DAGs: deleting a DAG does not stop its watcher."
    )
    if source["type"] == "Sqs":
        draft.steps = [remove, f"{_DEPLOY} Messages wait in the queue meanwhile."]
        _sqs_warnings(draft)
    elif source["type"] == "Kinesis":
        draft.steps = [remove, _kinesis_start(source), _DEPLOY]
    else:
        draft.steps = [remove, _kafka_group(draft, group_id), _DEPLOY]
        draft.warnings.append(
            "Set `wake` in each sink: true if its tasks pass over an event that has no payload, else false."
        )
    if source["type"] != "Kafka" and connection not in (None, "aws_default"):
        draft.warnings.append(
            "The watcher has an AWS connection of its own. The route reads with its function's role, "
            "in the account and Region of the deployment."
        )


def _sqs_warnings(draft: Draft) -> None:
    draft.warnings.append(
        "A message that no sink wants is now acknowledged, and so deleted; a watcher's filter left it in the queue. "
        "Any other reader of this queue must become a sink of this route."
    )
    if len(draft.sinks) > 1:
        draft.warnings.append(
            "Each sink gets every message that it wants. Before, the first watcher to receive a message took it."
        )
    if any("where" in sink for sink in draft.sinks):
        draft.warnings.append(
            "Each message_filtering became a `where`, which compares JSON values and not their spelling. "
            "Under a path, broken JSON is a dead letter, and plain text is deleted and counted as RecordsNotJson. "
            "Run `headrace try` on some real messages."
        )


def _kinesis_start(source: dict[str, Any]) -> str:
    moment = (
        "the ApproximateArrivalTimestamp of the last record that the watcher delivered, or the earliest such time "
        "among the shards. An earlier time repeats records, and a later one skips them."
    )
    if "timestamp" in source:
        return f"Starting position: `timestamp` is the time of this migration. Set it to {moment}"
    return (
        "Starting position: TRIM_HORIZON delivers again all that the stream still holds. To go on where the watcher "
        f'stopped, write shard_iterator_type = "AT_TIMESTAMP" and set `timestamp` to {moment}'
    )


def _kafka_group(draft: Draft, group_id: str | None) -> str:
    if "group_id" in draft.source:
        return (
            "Consumer group: with the watcher's group as `group_id`, the route goes on from its offsets, so wait until "
            "the group has no members. Without `group_id`, the route starts at the topic's oldest message."
        )
    topics = draft.source["topics"]
    groups = ", ".join(
        f"headrace-{draft.name}-{topic}" for topic in (topics if isinstance(topics, list) else ["TOPIC"])
    )
    return (
        f"Consumer group: Lambda needs a group for each route and topic, here {groups}. Copy the offsets of "
        f"{group_id or 'the old group'} to each with `kafka-consumer-groups.sh --reset-offsets`. "
        "A group without offsets starts at the topic's oldest message."
    )
