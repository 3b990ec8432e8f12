"""The user's function in every simulated route."""

from greenlet import getcurrent


def screen(message):
    invocation, value = getcurrent().invocation, message.value()[:400]
    if b'"slow"' in value:
        # A few end a slice of the batch, and the parts of one source record still fit in an invocation.
        invocation.sleep(invocation.timeout / 12)
    if b'"hopeless"' in value or (b'"poison"' in value and not invocation.is_fixed):
        raise ValueError("a bad record")
    return b'"unwanted"' not in value
