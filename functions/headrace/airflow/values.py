"""Values that are good JSON and that Airflow still cannot carry to a task."""

from decimal import Decimal
from typing import Any

from headrace.model.errors import BadRecord

_RESERVED_KEYS = frozenset({"__type", "__var", "__version__", "__id__", "__classname__", "__data__"})


def check_value(value: Any, *, in_conf: bool) -> None:
    """Raise BadRecord now: Airflow would accept some of these, then fail the task with the run's good records."""
    if isinstance(value, str):
        if in_conf and "\0" in value:
            raise BadRecord("the record holds a NUL character, which a DAG run's conf cannot; remove it")
    elif isinstance(value, dict):
        if in_conf and not _RESERVED_KEYS.isdisjoint(value):
            raise BadRecord("the value has a key such as __type, which Airflow reserves; rename it")
        for key, child in value.items():
            check_value(key, in_conf=in_conf)
            check_value(child, in_conf=in_conf)
    elif isinstance(value, list):
        for child in value:
            check_value(child, in_conf=in_conf)
    elif isinstance(value, Decimal):
        raise BadRecord("the value holds a decimal that Airflow would round; give it as a string")
    elif in_conf and isinstance(value, float) and not -(2**63) < value < 2**64:
        # PostgreSQL writes it out in full, and it comes back as an integer.
        raise BadRecord("the value holds a number beyond 64 bits, which fails Airflow's task; give it as a string")
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise BadRecord("the value holds an integer beyond 64 bits, which fails Airflow's task; give it as a string")
