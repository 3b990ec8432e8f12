"""What AWS's services wrap around a record."""

import gzip
import json


def dump(value):
    return json.dumps(value).encode()


def notification(message, kind="Notification"):
    return dump({"Type": kind, "MessageId": "1", "TopicArn": "arn:aws:sns:us-east-1:1:t", "Message": message})


def log_delivery(*messages, kind="DATA_MESSAGE"):
    events = [{"id": "3" * 56, "timestamp": 1700000000000, "message": message} for message in messages]
    origin = {"owner": "123456789012", "logGroup": "/app", "logStream": "a", "subscriptionFilters": ["all"]}
    return gzip.compress(dump({"messageType": kind, **origin, "logEvents": events}))


def s3_notification(*keys):
    entries = [{"eventName": "ObjectCreated:Put", "s3": {"object": {"key": key, "size": 2**70}}} for key in keys]
    return dump({"Records": entries})


def change(image, **envelope):
    return dump({"eventName": "INSERT", **envelope, "dynamodb": {"NewImage": image, "SizeBytes": 9}})
