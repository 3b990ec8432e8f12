"""The vocabulary of every other package. It imports nothing of ours."""
