"""A stand-in for AWS on this machine.

`stand_in.StandIn` is the whole of it. Its parts work alone too, and each stops when its `with` block ends.
"""
