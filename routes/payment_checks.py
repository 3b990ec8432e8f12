"""The apply_function of payments.toml, written just as for Airflow's Kafka watcher."""

import json


def with_status(message, status):
    """A truthy result becomes the event's payload; a falsy one drops the message."""
    if message.value() is None:
        return None
    payment = json.loads(message.value())
    return payment if payment["status"] == status else None
