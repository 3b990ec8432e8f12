import base64
import json

import pytest

from headrace.model.errors import UnknownEvent
from tests.function.routes import (
    DONE,
    KAFKA,
    KINESIS,
    SQS,
)
from tests.public_samples import SHARED, needs_shared

PUBLIC_EVENTS = sorted(SHARED.glob("events/*/*.json"))


@needs_shared("AWS's sample events")
@pytest.mark.parametrize("path", PUBLIC_EVENTS, ids=lambda path: path.name)
def test_aws_sample_events_arrive_byte_for_byte(world, deploy, path):
    event = json.loads(path.read_text())
    first = event.get("Records", [{}])[0]
    if "records" in event:
        source, sent = KAFKA, [base64.b64decode(one["value"]) for part in event["records"].values() for one in part]
    elif "kinesis" in first:
        source, sent = KINESIS, [base64.b64decode(one["kinesis"]["data"]) for one in event["Records"]]
    elif "body" in first:
        source, sent = SQS, [one["body"].encode() for one in event["Records"]]
    else:
        source, sent = SQS, None
    function = deploy(source, '[sink]\ntype = "AwsS3"\nbucket = "out"')
    if sent is None:
        with pytest.raises(UnknownEvent):
            function(event)
        return
    assert function(event) == DONE
    stored = sorted(world.s3.under("out").values())
    if sent[0].startswith(b"\xf3\x89\x9a\xc2"):
        assert len(stored) > 1
        assert all(len(data) == 26 and data in sent[0] for data in stored)
    else:
        assert stored == sorted(sent)
