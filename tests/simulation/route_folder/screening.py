"""The user's functions in the simulated routes."""

from greenlet import getcurrent


def screen(message):
    invocation, value = getcurrent().invocation, message.value()[:400]
    if b'"slow"' in value:
        # A few end a slice of the batch, and the parts of one source record still fit in an invocation.
        invocation.sleep(invocation.timeout / 12)
    if b'"hopeless"' in value or (b'"poison"' in value and not invocation.is_fixed):
        raise ValueError("a bad record")
    return b'"unwanted"' not in value


def stamp(message):
    """Run twice, it gives a record that no sink is owed."""
    return message.value().replace(b'"stamps": "', b'"stamps": "+', 1)


def screen_again(message):
    if b'"late poison"' in message.value()[:400] and not getcurrent().invocation.is_fixed:
        raise ValueError("a bad record")
    return True
