"""Confining a run, so that it can write only its worktree, its caches and its agent's folder.

``confining.py`` is the way in. It is given a ``Request``, and returns the command that runs it confined.
"""
