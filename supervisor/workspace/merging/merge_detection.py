"""Detecting whether work has reached a branch, even if a squash or a rebase replaced its commits.

A commit contains the work ``start..tip`` if every edit in that diff is also in the diff from ``start`` to the commit.
Both diffs number their lines as ``start`` has them, so the same text in another place is no match.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from supervisor.workspace.git import file_errors, git, records
from supervisor.workspace.merging.changes import DIFF, read_lines
from supervisor.workspace.repository import fork_point, is_ancestor

COMMITS_AT_EACH_END = 40
MAX_STEPS = 20
MAX_PATHS = 500
DIGEST_BYTES_IN_MEMORY = 2**20


async def is_landed(root: Path, start: str, tip: str, target: str) -> bool:
    """Whether ``start..tip`` is in ``target``, or once was: a later commit may have changed the same lines."""
    if await is_ancestor(root, tip, target):
        return True
    fork = await fork_point(root, tip, target)
    if not fork:
        return False
    paths = await changed_paths(root, start, tip)
    if not paths:
        return await is_ancestor(root, start, target) or await is_wholly_landed(root, start, target)
    paths = within_limit(paths)
    # Work that only undoes its predecessor's work seems to be in the target before either has landed. So we require a
    # commit that lacks the work, followed by one that has it.
    was_missing = False
    with file_errors("Cannot use a temporary file"), SpooledTemporaryFile(DIGEST_BYTES_IN_MEMORY) as wanted:
        await _read_edits(root, start, tip, paths, wanted.write)
        for commit in (fork, *await _candidates(root, fork, target, paths)):
            if not await _has_edits(root, start, commit, paths, wanted):
                was_missing = True
            elif was_missing:
                return True
    return not was_missing and bool(await changed_paths(root, fork, tip)) and await is_landed(root, fork, tip, target)


async def has_gained(root: Path, start: str, tip: str, target: str) -> bool:
    """``is_landed`` for work that changes something. Work that changes nothing is on every branch."""
    return bool(await changed_paths(root, start, tip)) and await is_landed(root, start, tip, target)


async def is_wholly_landed(root: Path, commit: str, target: str) -> bool:
    """Whether all changes up to ``commit`` are in ``target``. Unlike ``is_landed``, this needs no start."""
    reached = await fork_point(root, commit, target)
    if not reached:
        return False
    if not (paths := await changed_paths(root, reached, commit)):
        return True
    # Usually nothing has landed, and this quick test saves trying each card of a long stack.
    if not await _may_have_arrived(root, commit, target, within_limit(paths)):
        return False
    if await is_landed(root, reached, commit, target):
        return True
    # A stack may have landed card by card, with other changes to its lines in between.
    steps = await git(root, "rev-list", "--reverse", "--topo-order", f"-{MAX_STEPS}", f"{reached}..{commit}", "--")
    for step in steps.split():
        if await changed_paths(root, reached, step) and await is_landed(root, reached, step, target):
            reached = step
    return not await changed_paths(root, reached, commit)


async def _may_have_arrived(root: Path, commit: str, target: str, paths: list[str]) -> bool:
    """Whether ``target`` could contain the changes of ``commit`` at all.

    It could if one of its own commits, merges included, edits the same paths. It also could if the two have several
    merge bases, as when two predecessors were each merged.
    """
    own_edits = ("--format=", "--name-only", "--full-history", "--diff-merges=combined")
    unconfigured = ("--no-follow", "--no-show-signature", "--ignore-submodules=none")
    if (await git(root, "log", *own_edits, *unconfigured, f"{commit}..{target}", "--", *paths)).strip():
        return True
    return "\n" in await git(root, "merge-base", "--all", commit, target)


async def changed_paths(root: Path, one: str, other: str) -> list[str]:
    return records(await git(root, *DIFF, "--name-only", "-z", one, other, "--"))


def within_limit(paths: list[str]) -> list[str]:
    """Return the paths to give to git. For more than MAX_PATHS return none, which git takes to mean all."""
    return paths if len(paths) <= MAX_PATHS else []


async def _candidates(root: Path, fork: str, target: str, paths: list[str]) -> list[str]:
    """List the commits of ``target`` that may have brought the work in, oldest first.

    Only descendants of ``fork`` count, since a side branch from before the fork would prove nothing.
    """
    order = ("--reverse", "--topo-order", "--ancestry-path", "--full-history")
    commits = (await git(root, "rev-list", *order, f"{fork}..{target}", "--", *paths)).split()
    del commits[COMMITS_AT_EACH_END:-COMMITS_AT_EACH_END]
    return commits


async def _has_edits(root: Path, start: str, end: str, paths: list[str], wanted: IO[bytes]) -> bool:
    """Whether the diff has each edit whose digest is in ``wanted``. Diffs from one start have the same order."""
    size = hashlib.sha256().digest_size
    wanted.seek(0)
    awaited = wanted.read(size)

    def tick_off(digest: bytes) -> None:
        nonlocal awaited
        if digest == awaited:
            awaited = wanted.read(size)

    await _read_edits(root, start, end, paths, tick_off)
    return not awaited


async def _read_edits(root: Path, start: str, end: str, paths: list[str], take: Callable[[bytes], object]) -> None:
    reader = _EditReader(take)
    # With no context at all, git takes a short cut that can place the same edit differently in two diffs.
    await read_lines(root, start, end, paths, reader.feed, context=1)
    reader.end_run()


class _EditReader:
    """Gives a digest of each edit, which is a run of changed lines with its place, or a fact from a file's header."""

    def __init__(self, take: Callable[[bytes], object]) -> None:
        self._take = take
        self._number = 0  # of the next line, as the start has it
        self._run: hashlib._Hash | None = None

    def feed(self, file: bytes, lines: list[bytes]) -> None:
        if (sign := lines[0][:1]) in (b"+", b"-", b"\\"):
            self._run = self._run or hashlib.sha256(b"%b\n%d\n" % (file, self._number))
            self._run.update(b"\n".join(lines) + b"\n")
        else:
            self.end_run()
        if sign in (b"-", b" ", b""):
            self._number += len(lines)
        elif sign == b"@":
            self._number = int(re.split(b"[-, ]", lines[0])[2])
        elif sign.isalpha():
            self._take(hashlib.sha256(b"%b\n%b" % (file, lines[0])).digest())

    def end_run(self) -> None:
        if self._run:
            self._take(self._run.digest())
        self._run = None
