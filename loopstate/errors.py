"""Trouble with the state directory."""


class StateError(Exception):
    """Its message names the file, the cause and the remedy."""
