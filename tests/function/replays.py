"""A filter that makes dead letters, its mended form, and Lambda's failure objects."""

import json

from tests.fakes.world import BUCKET, FUNCTION_NAME

BROKEN = "def step(message):\n    return bool(1 / (int(message.value()) % 2))"


MENDED = "def step(message):\n    return True"


def store_failure_object(world, event, function_name=FUNCTION_NAME, mapping="mapping"):
    key = f"aws/lambda/{mapping}/shardId-000000000000/2026/01/01/2026-01-01T00.00.00-{len(world.s3.objects)}"
    context = {"functionArn": f"arn:aws:lambda:us-east-1:123456789012:function:{function_name}"}
    world.s3.objects[BUCKET, key] = json.dumps({"requestContext": context, "payload": json.dumps(event)}).encode()
    return key
