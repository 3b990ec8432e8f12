"""What can go wrong in the stand-in."""


class StandInError(Exception):
    """A part of the stand-in cannot do its job. The message names the cause and is ready to print."""
