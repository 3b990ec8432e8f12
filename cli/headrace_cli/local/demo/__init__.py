"""The demo: made-up records through the shipped routes, counted where they arrive."""
