"""For Airflow tasks: a run's records, decoded and in order.

It needs only the standard library (and boto3 for a large record), so it can also be copied into a DAG folder.
"""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

__all__ = ["records"]

_WORDS = ("NaN", "Infinity", "-Infinity")
"""Numbers inside an object or an array, and text by themselves."""


def records(context: Mapping[str, Any], asset: Any = None) -> Iterator[Any]:
    """Yield each record as JSON, else as text, else as bytes. With `asset`, only the records of that asset.

    It reads Headrace's asset events and DAG runs, and the events of Airflow's own watchers. It passes over an event
    that was posted again for other DAGs.
    """
    for content in _contents(context, asset):
        receipt = content.get("headrace") or {}
        if "payload" not in content or _is_for_others(receipt, context):
            continue
        payload = content["payload"]
        if large := receipt.get("large"):
            yield _value(_download(large))
        elif receipt.get("batch", isinstance(payload, dict) and "message_batch" in payload):
            for item in payload["message_batch"]:
                yield _bare(item) if receipt.get("source") == "Kafka" else _wrapped(item)
        else:
            yield _bare(payload)


def _contents(context: Mapping[str, Any], asset: Any) -> Iterator[Mapping[str, Any]]:
    key = "triggering_asset_events" if "triggering_asset_events" in context else "triggering_dataset_events"
    by_asset = context.get(key) or {}
    events = [event for source in by_asset if _is_asset(source, asset) for event in by_asset[source]]
    # A lane's events are stored one after the other, and a run gets them in any order.
    for event in sorted(events, key=lambda event: event.timestamp):
        yield event.extra or {}
    conf = getattr(context.get("dag_run"), "conf", None) or {}
    if asset is None and "headrace" in conf:
        yield conf


def _is_for_others(receipt: Mapping[str, Any], context: Mapping[str, Any]) -> bool:
    if not (digests := receipt.get("again", {}).get("dags")):
        return False
    dag_id = (context.get("dag_run") or context["dag"]).dag_id
    return hashlib.sha256(dag_id.encode()).hexdigest()[:32] not in digests


def _is_asset(source: Any, asset: Any) -> bool:
    return asset is None or not _names(source).isdisjoint(_names(asset))


def _names(asset: Any) -> set[str]:
    names = [asset] if isinstance(asset, str) else [getattr(asset, "name", None), getattr(asset, "uri", None)]
    return {name.rstrip("/") for name in names if name}


def _wrapped(item: Any) -> Any:
    if isinstance(item, dict) and "Data" in item and "SequenceNumber" in item:
        return _value(base64.b64decode(item["Data"]))
    if isinstance(item, dict) and "Body" in item and "MessageId" in item:
        return _bare(item["Body"])
    return item


def _bare(value: Any) -> Any:
    return _value(value.encode()) if isinstance(value, str) else value


def _value(data: bytes) -> Any:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data
    try:
        return text if text.strip() in _WORDS else json.loads(text, parse_float=_number)
    except (ValueError, ArithmeticError, RecursionError):
        return text


def _number(text: str) -> float | Decimal:
    """A Decimal only where a float would round."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _download(uri: str) -> bytes:
    import boto3

    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bytes(boto3.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read())
