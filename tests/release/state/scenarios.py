"""The moments at which a release is stopped. Only `python -m tests.release` runs these; tests read the recordings."""

import json
from functools import partial

from headrace.testing import Message, kafka_event, kinesis_event, sqs_event
from headrace_cli.local.producers import kpl_aggregate
from tests.fakes.errors import aws_error, refused
from tests.release.state import stage
from tests.release.state.stage import REPLAY

KINESIS = '[source]\ntype = "Kinesis"\nstream_name = "stream"'
KAFKA = '[source]\ntype = "Kafka"\ntopics = ["topic"]\nbootstrap_servers = "broker:9092"'
SOURCES = {
    "kinesis": (KINESIS, kinesis_event),
    "kafka": (KAFKA, kafka_event),
    "sqs": ('[source]\ntype = "Sqs"\nqueue_name = "queue"', sqs_event),
    "fifo": ('[source]\ntype = "Sqs"\nqueue_name = "in.fifo"', partial(sqs_event, queue="in.fifo")),
}
ASSET = f'[[sink]]\ntype = "AirflowAsset"\nasset = "{stage.ASSET}"\nmwaa_environment = "analytics"'
RUN = f'[[sink]]\ntype = "AirflowDagRun"\ndag_id = "{stage.DAG}"\nmwaa_environment = "analytics"'
QUEUE = f'[[sink]]\ntype = "AwsSqs"\nname = "queue"\nqueue_name = "{stage.QUEUE}"'
BUCKET = f'[[sink]]\ntype = "AwsS3"\nbucket = "{stage.ARCHIVE}"'
IDS = '[[filters]]\ntype = "Map"\nexpression = "data.id"'
MENDED_IDS = '[[filters]]\ntype = "Map"\nexpression = "data.id || data.old_id"'
BUFFER = '[[filters]]\ntype = "RollbackBuffer"\nmin_depth = 2'
POST_RUN = f"POST /dags/{stage.DAG}/dagRuns"
SEND = "sqs.send_message_batch"


def bodies(values):
    return [json.dumps(value, separators=(",", ":")) for value in values]


def block(slot, fork="a"):
    return {"event": "apply", "point": {"slot": slot, "hash": f"{fork}{slot:03}"}, "record": {"slot": slot}}


def open_lane(old, source, send, sink="asset"):
    table, build = SOURCES[source]
    old.deploy(table, ASSET if sink == "asset" else RUN)
    old.deliver(build([1, 2], start=1))
    old.kill(old.post_event if sink == "asset" else POST_RUN, build([3, 4], start=3), stored=send == "stored")
    if send == "late":
        old.keep_in_flight()
    assert old.wrote("opened_by")
    needs = ["items", "receipts"] if send != "lost" else ["items"]
    # The batch is cut anew, with a record that was acknowledged. A standard queue also changes the order.
    ordered = source != "sqs"
    batches = [build([2, 3, 4, 5], start=2)] if ordered else [build([4, 5], start=4), build([2, 3], start=2)]
    return old.upgrade(*batches, arrive={sink: [1, 2, 3, 4, 5]}, needs=needs, ordered=ordered)


def inside_an_aggregate(old):
    old.deploy(KINESIS, RUN, 'per = "record"')
    event = kinesis_event([kpl_aggregate("key", [b"1", b"2", b"3"]).data])
    old.world.fail(POST_RUN, refused(), times=-1, when=lambda call: len(old.world.airflow.runs) == 2)
    assert not old.acknowledges(event)
    # The run ids alone must prevent a repeat.
    old.world.dynamodb.items.clear()
    return old.upgrade(event, arrive={"runs": [1, 2, 3]})


def unfinished_read_back(old):
    old.deploy(KINESIS, ASSET)
    for number in range(1, 13):
        old.deliver(kinesis_event([number], shard=1, start=number))
        old.world.clock.sleep(1)
    old.kill(old.post_event, kinesis_event([13]), stored=True)
    old.world.clock.sleep(63)
    old.world.mwaa.largest_response = 3000
    old.world.fail(old.post_event.replace("POST", "GET"), None, times=-1, when=lambda call: old.world.clock.sleep(3))
    assert not old.acknowledges(kinesis_event([13]))
    assert old.wrote("read_to")
    return old.upgrade(kinesis_event([13, 14]), arrive={"asset": list(range(1, 15))}, needs=["items", "receipts"])


def groups_ahead(old):
    old.deploy(KINESIS, QUEUE, 'group_by = "key"')
    event = kinesis_event([Message(number, key="stuck" if number % 3 == 1 else "free") for number in range(1, 7)])
    old.world.sqs.fails = lambda entry: "InternalError" if entry["MessageGroupId"] == "stuck" else None
    assert not old.acknowledges(event)
    assert old.wrote("ahead")
    old.world.clock.sleep(400)  # SQS forgets its deduplication ids
    return old.upgrade(event, arrive={"queue": bodies([2, 3, 5, 6, 1, 4])}, needs=["items"])


def same_ids(old, sink):
    """These sinks are not read back: the new code must name each record as the old did."""
    old.deploy(KINESIS, QUEUE if sink == "queue" else BUCKET)
    old.kill(SEND if sink == "queue" else "s3.put_object", kinesis_event([1, 2]), stored=True)
    return old.upgrade(kinesis_event([1, 2, 3]), arrive={sink: bodies([1, 2, 3])})


def burst(old, source):
    table, build = SOURCES[source]
    old.deploy(table, ASSET)
    for number in (1, 2, 3):
        old.deliver(build([number], start=number))
    old.schedule()


def woken(old, wake_up):
    burst(old, "kinesis")
    old.sweep()
    assert old.wrote("wake_up")
    if wake_up == "taken":
        old.schedule()
    return old.upgrade(kinesis_event([3, 4], start=3), arrive={"asset": [1, 2, 3, 4]}, needs=["items"])


def stranded(old, source, seconds):
    """The burst's tail has no run. On Kafka without `batch`, no wake-up gives it one."""
    burst(old, source)
    assert not old.world.airflow.events[-1]["created_dagruns"]
    old.world.clock.sleep(seconds)
    return old.upgrade(arrive={"asset": [1, 2, 3]})


def passed_over(old, seconds):
    old.deploy(KINESIS, ASSET)
    old.passed_over.append(2)
    for number in (1, 2, 3):
        old.deliver(kinesis_event([number], shard=number))
        old.schedule()
    old.sweep()
    assert old.world.counts["EventsWithoutRun"] == 1
    old.world.clock.sleep(seconds)
    return old.upgrade(kinesis_event([4]), arrive={"asset": [1, 2, 3, 4]})


def shared_answer(old, dag):
    paused = dag == "paused"
    old.deploy(KINESIS, ASSET)
    old.world.airflow.dags[stage.DAG]["is_paused"] = paused
    old.throttle_once()
    assert old.acknowledges(kinesis_event([1])) != paused
    assert old.wrote("#answer")
    return old.upgrade(kinesis_event([1, 2]), arrive={"asset": [1, 2]}, throttled=True)


def dead_letter(old, source):
    table, build = SOURCES[source]
    old.deploy(table, IDS, ASSET, QUEUE)
    old.deliver(build([{"id": 1}, {"old_id": 2}, {"id": 3}]))
    arrive = {"asset": [1, 3, 2], "queue": bodies([1, 3, 2])}
    return old.upgrade(arrive=arrive, needs=["objects"], route=[table, MENDED_IDS, ASSET, QUEUE])


def dead_letter_of_a_part(old):
    lines = 'decode = ["lines"]'
    old.deploy(KINESIS, lines, IDS, ASSET)
    old.deliver(kinesis_event([kpl_aggregate("key", [b'{"id":1}', b'{"id":2}\n{"old_id":3}\n{"id":4}']).data]))
    return old.upgrade(arrive={"asset": [1, 2, 4, 3]}, needs=["objects"], route=[KINESIS, lines, MENDED_IDS, ASSET])


def dead_letter_of_a_released_block(old):
    old.deploy(KINESIS, BUFFER, QUEUE)
    old.world.sqs.fails = lambda entry: "InvalidMessageContents"
    old.deliver(kinesis_event(map(block, (1, 2, 3))))
    assert old.world.dead_letters()[0]["released"]
    arrive = {"queue": bodies(map(block, (2, 1)))}
    return old.upgrade(kinesis_event([block(4)], start=3), arrive=arrive, needs=["items", "objects"])


def killed_replay(old):
    old.deploy(KINESIS, IDS, ASSET)
    old.deliver(kinesis_event([{"old_id": 1}]))
    old.deploy(KINESIS, MENDED_IDS, ASSET)
    old.kill(old.post_event, REPLAY, stored=True)
    return old.upgrade(arrive={"asset": [1]}, needs=["items", "receipts"])


def failure_object_below_the_checkpoint(old):
    old.deploy(KINESIS, ASSET)
    old.give_up(kinesis_event([1, 2], start=1))
    old.deliver(kinesis_event([3], start=3))
    return old.upgrade(arrive={"asset": [3, 1, 2]}, needs=["objects"])


def failure_object_that_one_sink_had(old):
    old.deploy(KINESIS, ASSET, QUEUE)
    event = kinesis_event([1, 2], start=1)
    old.world.fail(SEND, aws_error("AccessDenied"), times=-1)
    assert not any(old.acknowledges(event) for _ in range(2))
    old.world.heal()
    old.give_up(event)
    old.deliver(kinesis_event([3], start=3))
    assert old.wrote("proven")
    return old.upgrade(arrive={"asset": [1, 2, 3], "queue": bodies([3, 1, 2])}, needs=["items", "objects"])


def failure_object_in_doubt(old):
    old.deploy(KINESIS, ASSET)
    old.kill(old.post_event, kinesis_event([1]), stored=True)
    old.give_up(kinesis_event([1]))
    return old.upgrade(arrive={"asset": [1]}, needs=["items", "receipts"])


def large_record(old):
    large = "x" * 4_000_001
    old.deploy(KAFKA, ASSET)
    old.kill(old.post_event, kafka_event([large]), stored=True)
    assert old.wrote("large/")
    return old.upgrade(kafka_event([large, 2]), arrive={"asset": [large, 2]}, needs=["items", "receipts"])


def held_blocks(old, source):
    """Block 3 is held when a fork undoes it, and the queue has yet to get what the last batch released."""
    table, build = SOURCES[source]
    undo = block(3) | {"event": "undo"}
    old.deploy(table, BUFFER, ASSET, QUEUE)
    old.deliver(build(map(block, (1, 2))))
    old.world.fail(SEND, aws_error("AccessDenied"), times=-1)
    assert not old.acknowledges(build([block(3)], start=2))
    assert old.wrote("held#")
    then = build([block(3), undo, block(3, "b"), block(4, "b"), block(5, "b")], start=2)
    settled = [block(1), block(2), block(3, "b")]
    return old.upgrade(then, arrive={"asset": settled, "queue": bodies(settled)}, needs=["items", "objects"])


def _on(major, scenario, *arguments):
    name = "-".join([scenario.__name__, *map(str, arguments), f"airflow{major}"]).replace("_", "-")
    return name, (major, lambda old: scenario(old, *arguments))


SCENARIOS = dict(
    [
        *(_on(3, open_lane, source, send) for source in ("kinesis", "kafka", "sqs") for send in ("stored", "lost")),
        _on(3, open_lane, "kinesis", "late"),
        _on(2, open_lane, "kinesis", "stored"),
        *(_on(major, open_lane, "sqs", "stored", "runs") for major in (2, 3)),
        _on(3, open_lane, "kafka", "stored", "runs"),
        _on(3, inside_an_aggregate),
        _on(3, unfinished_read_back),
        _on(3, groups_ahead),
        *(_on(3, same_ids, sink) for sink in ("queue", "bucket")),
        _on(3, woken, "taken"),
        _on(2, woken, "queued"),
        _on(3, stranded, "kinesis", 5),
        _on(3, stranded, "kafka", 86_400),
        _on(3, passed_over, 5),
        _on(2, passed_over, 86_400),
        *(_on(3, shared_answer, dag) for dag in ("running", "paused")),
        *(_on(3, dead_letter, source) for source in ("kinesis", "kafka", "sqs")),
        _on(3, dead_letter_of_a_part),
        _on(3, dead_letter_of_a_released_block),
        _on(3, killed_replay),
        _on(3, failure_object_below_the_checkpoint),
        _on(3, failure_object_that_one_sink_had),
        _on(3, failure_object_in_doubt),
        _on(3, large_record),
        *(_on(3, held_blocks, source) for source in ("kinesis", "kafka", "fifo")),
    ]
)
