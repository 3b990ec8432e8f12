import json


def within(low: float, high: float, message) -> bool:
    return low <= json.loads(message.value())["celsius"] <= high
