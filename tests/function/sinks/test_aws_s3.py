"""The AwsS3 sink."""

from headrace.testing import kinesis_event
from tests.function.routes import (
    DONE,
    KINESIS,
)


def test_s3_gets_ouras_blocks_as_cbor_and_other_records_under_their_identity(world, deploy):
    block = {"event": "apply", "point": {"slot": 42, "hash": "ab12"}, "record": {"hex": "820102"}}
    function = deploy(KINESIS, '[sink]\ntype = "AwsS3"\nbucket = "out"\nprefix = "mainnet/"')
    assert function(kinesis_event([block, "same", "same"])) == DONE
    objects = world.s3.under("out", "mainnet/")
    assert objects.pop("mainnet/42.ab12") == b"\x82\x01\x02"
    assert list(objects.values()) == [b"same", b"same"]
