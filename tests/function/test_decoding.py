import gzip
import tracemalloc

import pytest

from headrace.testing import kinesis_event
from tests.function.aggregates import aggregate
from tests.function.routes import DONE, KINESIS, QUEUE, in_queue

MIB = 1024 * 1024


def peak_memory(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("bomb", "cause"),
    [
        (lambda: gzip.compress(b"x" * 8 * MIB) * 100, "32 MiB"),
        (lambda: aggregate(*[gzip.compress(b"x" * 8 * MIB)] * 100), "32 MiB"),
        (lambda: gzip.compress(b"1\n" * 1_000_000), "100000 records"),
        (lambda: gzip.compress(b"[" * 1_000_000), "128 levels"),
        (lambda: gzip.compress(b"[" + b"[]," * 10_000_000 + b"0]"), "2000000 values"),
    ],
)
def test_a_record_past_a_limit_is_one_dead_letter_in_bounded_memory(world, deploy, bomb, cause):
    function = deploy(KINESIS, 'decode = ["gzip", "lines"]', QUEUE, 'where = "data"')
    event = kinesis_event([bomb(), gzip.compress(b"7")])
    answer, peak = peak_memory(lambda: function(event))
    assert (answer, in_queue(world)) == (DONE, [7])
    assert [cause in letter["reason"].replace(",", "") for letter in world.dead_letters()] == [True]
    assert peak < 120 * MIB


def test_a_batch_that_decodes_to_far_more_than_memory_is_delivered_in_slices(world, deploy):
    function = deploy(KINESIS, 'decode = ["gzip"]', '[sink]\ntype = "AwsS3"\nbucket = "out"')
    sizes = []
    world.fail("s3.put_object", {}, times=-1, when=lambda call: sizes.append(len(call.request.pop("Body"))) or True)
    event = kinesis_event([gzip.compress(b"x" * 10 * MIB)] * 40)
    answer, peak = peak_memory(lambda: function(event))
    assert (answer, sizes) == (DONE, [10 * MIB] * 40)
    assert peak < 120 * MIB
