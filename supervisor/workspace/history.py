"""Questions about how a branch came to be where it is. Nothing here writes to the repository."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from supervisor.workspace.git import git, readable, records
from supervisor.workspace.merging.merge_detection import is_wholly_landed
from supervisor.workspace.repository import fork_point, is_ancestor

MAX_MOVES = 200
_PLAIN_LOG = ("log", "--no-show-signature", "--no-notes")


class Commit(NamedTuple):
    id: str
    subject: str
    authored_at: str  # with the subject, this outlasts a rebase

    def __str__(self) -> str:
        return f"{self.id[:10]} {self.subject}"


async def commits(root: Path, tip: str, *known: str) -> list[Commit]:
    """The commits of ``tip`` that none of ``known`` has, oldest first."""
    form = ("--reverse", "--topo-order", "--ignore-missing", "--format=%H%x00%s%x00%at")
    text = await git(root, *_PLAIN_LOG, *form, tip, "--not", *known, "--")
    return [Commit(*line.split("\0")) for line in readable(text).split("\n") if line]


async def missing_from(root: Path, target: str, wanted: Iterable[str]) -> set[str]:
    """Those of the commits that ``target`` does not contain."""
    wanted = set(wanted)
    return wanted.intersection((await git(root, "rev-list", "--ignore-missing", *wanted, f"^{target}", "--")).split())


async def made_on(root: Path, ref: str) -> set[str]:
    """The commits that were made on the branch itself, as its reflog tells, and not merged or reset into it."""
    moves = await git(root, *_PLAIN_LOG, "--walk-reflogs", "--format=%H %gs", ref, "--")
    return set(re.findall(r"^(\w+) commit", moves, re.MULTILINE))


async def has_work_of(root: Path, ref: str, since: str, commit: str) -> bool:
    """Whether ``commit`` contains a commit that was made on the branch ``ref``, and that ``since`` lacks."""
    gained = {each.id for each in await commits(root, commit, since)}
    return bool(gained and gained & await made_on(root, ref))


async def movers(root: Path, ref: str) -> list[tuple[str, str]]:
    """Each commit at which the branch has stood, newest first, with the address of whoever moved it there."""
    moves = await git(root, *_PLAIN_LOG, "--walk-reflogs", f"-{MAX_MOVES}", "--format=%H %ge", ref, "--")
    return re.findall(r"^(\w+) (.*)", moves, re.MULTILINE)


async def touches(root: Path, tip: str, known: str, paths: list[str]) -> set[str]:
    """The commits of ``known..tip`` that change one of the paths."""
    return set((await git(root, "rev-list", "--full-history", "--no-merges", f"{known}..{tip}", "--", *paths)).split())


async def paths_changed_by(root: Path, commits: Iterable[str]) -> set[str]:
    """The paths that any of the commits changes. For a merge, that is against each of its parents."""
    listing = ("diff-tree", "--stdin", "-r", "-m", "--root", "--no-commit-id", "--name-only", "--no-renames", "-z")
    return set(
        records(await git(root, *listing, "--ignore-submodules=none", stdin="".join(f"{each}\n" for each in commits)))
    )


async def branch_tips(root: Path, refs: Iterable[str]) -> dict[str, str]:
    """Where each of the branches stands, unless it is gone. It is one call to git, however many there are."""
    folders = {ref.rpartition("/")[0] for ref in refs}
    text = await git(root, "for-each-ref", "--format=%(refname) %(objectname)", *folders)
    return {ref: commit for ref, _, commit in (line.partition(" ") for line in text.split("\n"))}


async def lost_commit_under(root: Path, branch: str, delivered: str, tip: str) -> str | None:
    """The newest commit that ``branch`` once had and has lost, and that was merged in on top of ``delivered``."""
    once = {commit for commit, _ in await movers(root, branch)}
    for commit in reversed(await commits(root, tip, delivered, branch)):
        if commit.id in once and not await is_ancestor(root, delivered, commit.id):
            return commit.id
    return None


async def start_after_move(root: Path, start: str, tip: str, target: str) -> str:
    """Where a branch's own work begins, once a person may have merged ``target`` into it, or rebased it on that."""
    fork = await fork_point(root, tip, target)
    if fork is None or fork == tip:
        return start
    has_caught_up = not await is_ancestor(root, fork, start) and await is_wholly_landed(root, start, fork)
    has_left_start = not await is_ancestor(root, start, tip) and not await is_ancestor(root, start, target)
    return fork if has_caught_up or has_left_start else start
