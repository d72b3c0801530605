"""Comparing what two ranges of commits change, wherever in a file the lines have ended up."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from supervisor.workspace.git import git

DIFF = ("diff-tree", "-r", "--no-renames", "--ignore-submodules=none")


async def changes(root: Path, start: str, end: str) -> Counter[tuple[str, str]]:
    """Count each file's added and removed lines, and its changes of mode."""
    found: Counter[tuple[str, str]] = Counter()
    for file, facts, hunks in await changed_files(root, start, end, context=0):
        found.update((file, fact) for fact in facts)
        found.update((file, line) for hunk in hunks for line in hunk.split("\n")[1:])
    return found


async def changed_files(
    root: Path, start: str, end: str, paths: Sequence[str] = (), *, context: int
) -> list[tuple[str, list[str], list[str]]]:
    """Split the patch into each file's name, the lines of its header that tell of a change, and its hunks."""
    patch = await git(root, *DIFF, "--patch", f"--unified={context}", "--full-index", start, end, "--", *paths)
    files = []
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, *hunks = section.split("\n@@ -")
        file, *facts = header.split("\n")
        # Where no lines are shown, as for a binary or empty file, only the index line identifies the content.
        kinds = ("new ", "deleted ") if hunks else ("new ", "deleted ", "index ")
        files.append((file, [fact for fact in facts if fact.startswith(kinds)], hunks))
    return files
