"""Telling the user about what happens while they are away."""
