"""Git for a confined run. A worktree shares its repository's refs, hooks and settings, so a run gets a copy of those.

``private.py`` makes the copy, ``returning.py`` brings the card's branch back from it, ``nested.py`` makes the
worktree's submodules safe to use outside, and ``signing.py`` signs the commits, since the keys stay outside.
"""
