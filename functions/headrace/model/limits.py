"""What one source record may grow into. Past any of these it is a dead letter."""

MAX_DECODED_BYTES = 32 * 1024 * 1024
MAX_RECORDS_PER_RECORD = 100_000
MAX_NESTING = 128
