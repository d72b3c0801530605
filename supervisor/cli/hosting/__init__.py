"""What the command line sets up around a running supervisor."""
