"""Proposing set-up and check commands for a project, from the files that it contains."""
