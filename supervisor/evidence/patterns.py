"""Matching paths against the patterns of a project's ``tests`` and ``protect``, which are written as in .gitignore."""

from collections.abc import Callable
from functools import lru_cache


@lru_cache
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec  # here, because the views import this package and must start quickly

    return GitIgnoreSpec.from_lines(patterns).match_file
