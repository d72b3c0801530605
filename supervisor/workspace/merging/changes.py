"""Comparing what two ranges of commits change, wherever in a file the lines have ended up."""

from collections import Counter
from pathlib import Path

from supervisor.workspace.git import git

_DIFF = ("diff-tree", "-r", "--patch", "--unified=0", "--full-index", "--no-renames", "--ignore-submodules=none")


async def changes(root: Path, start: str, end: str) -> Counter[tuple[str, str]]:
    """Count each file's added and removed lines, and its changes of mode."""
    found: Counter[tuple[str, str]] = Counter()
    for section in f"\n{await git(root, *_DIFF, start, end, '--')}".split("\ndiff --git ")[1:]:
        header, _, hunks = section.partition("\n@@")
        file, *facts = header.split("\n")
        # Where no lines are shown, as for a binary file, only the index line identifies the content.
        kinds = ("new ", "deleted ") if hunks else ("new ", "deleted ", "index ")
        found.update((file, fact) for fact in facts if fact.startswith(kinds))
        found.update((file, line) for line in hunks.split("\n")[1:] if not line.startswith("@@"))
    return found
