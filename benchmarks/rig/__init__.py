"""The services that the benchmarks run on, beyond those of the local stand-in."""
