"""CDK constructs and stacks that deploy routes."""
