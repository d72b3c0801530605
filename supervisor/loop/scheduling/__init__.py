"""Which cards start, and why the others wait."""
