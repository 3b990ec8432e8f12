from headrace.testing import kafka_event
from tests.conformance.harness import SourceHarness
from tests.function.routes import KAFKA, PROVISIONED


def partition_of(entry):
    return f"{entry['topic']}-{entry['partition']}"


def entry(value, offset, partition):
    return kafka_event([value], partition=partition, start=offset)["records"][f"topic-{partition}"][0]


def event(entries):
    records = {}
    for one in entries:
        records.setdefault(partition_of(one), []).append(one)
    return kafka_event([]) | {"records": records}


def listed(entries, failed):
    return [one for one in entries if {"partition": partition_of(one), "offset": one["offset"]} in failed]


def harness(table, comes_again):
    return SourceHarness(
        table=table,
        entry=entry,
        event=event,
        comes_again=comes_again,
        damage=lambda one: one.update(value="not base64!"),
    )


HARNESSES = {
    "on_demand": harness(KAFKA, lambda entries, failed: []),  # This mapping ignores the list, and commits them all.
    "provisioned": harness(f"{KAFKA}\n{PROVISIONED}", listed),
}
