"""Meerkat beside pueue, huey, supervisord and task-spooler, on the same work in one run."""
