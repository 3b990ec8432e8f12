"""What the commands that look after a deployment share. They use the caller's credentials, not the function's role."""
