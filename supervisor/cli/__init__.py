"""The meerkat command. The only layer that loads env files or prints."""
