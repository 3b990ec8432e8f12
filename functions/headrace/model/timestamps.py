"""How source timestamps tell a re-created stream from a repeat, for checkpoints and the rollback buffer alike."""

CLEARLY_NEWER = 10
"""Seconds past the newest record taken, beyond which a record at an old position is no repeat."""
IMPLAUSIBLE = 24 * 3600
"""Seconds into the future, from which a timestamp is the producer's mistake."""
