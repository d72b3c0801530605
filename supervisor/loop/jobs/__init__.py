"""Taking one job through its steps."""
