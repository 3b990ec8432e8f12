"""What the `config.py` of a source, sink or filter is made of."""
