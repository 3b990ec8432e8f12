"""One file for each command. Each imports what is heavy only when it runs, so that `--help` starts at once."""
