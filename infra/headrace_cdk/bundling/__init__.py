"""The function's zip file: built without Docker, precompiled, and the same bytes from the same inputs."""
