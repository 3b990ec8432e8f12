"""How far timestamps from different clocks can be trusted."""

SINK_CLOCK_MARGIN = 60
"""Seconds by which a sink's clock may differ from Lambda's."""
CLEARLY_NEWER = 10
"""Seconds past the newest record taken, beyond which a record at an old position is no repeat."""
IMPLAUSIBLE = 24 * 3600
"""Seconds into the future, from which a timestamp is the producer's mistake."""
