from headrace.testing import kinesis_event
from tests.conformance.harness import SourceHarness
from tests.function.routes import KINESIS


def from_the_lowest(entries, failed):
    lowest = min(map(int, failed), default=float("inf"))
    return [entry for entry in entries if int(entry["kinesis"]["sequenceNumber"]) >= lowest]


HARNESSES = {
    "plain": SourceHarness(
        table=KINESIS,
        entry=lambda value, number, shard: kinesis_event([value], shard=shard, start=number)["Records"][0],
        event=lambda entries: {"Records": entries},
        comes_again=from_the_lowest,
        damage=lambda entry: entry["kinesis"].update(data="not base64!"),
    )
}
