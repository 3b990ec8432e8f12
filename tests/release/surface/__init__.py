"""Each module describes one part of the public surface as facts, from whichever Headrace is imported."""
