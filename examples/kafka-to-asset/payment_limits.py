import json

from confluent_kafka import Message


def above(message: Message, threshold: int) -> dict | None:
    payment = json.loads(message.value())
    if payment["amount"] > threshold:
        return {"payment": payment["id"], "offset": message.offset()}
    return None
