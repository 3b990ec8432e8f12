"""Headrace beside its peers, in one run on the same services. docs/performance.md has the method and the figures."""
