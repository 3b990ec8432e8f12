"""What each release offered and stored, recorded from its own code by `python -m tests.release REVISION`."""
