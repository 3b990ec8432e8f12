"""State that a release wrote, and how later code is put on top of it."""
