"""Refs that keep a card's delivered or unpushed commits, and what the user's stash and refs lost during a run."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from supervisor.workspace.git import git
from supervisor.workspace.repository import find_commit
from supervisor.workspace.worktrees.worktree import Worktree, ref_safe, worktree_list_lock

KEPT = "refs/meerkat/kept"
UNPUSHED = "refs/meerkat/unpushed"
LOST = "refs/meerkat/lost"


def kept_ref(card: str, commit: str) -> str:
    return f"{KEPT}/{ref_safe(card) or 'card'}/{commit[:12]}"


async def keep(root: Path, card: str, commit: str) -> None:
    await git(root, "update-ref", kept_ref(card, commit), commit)


async def keep_unpushed(root: Path, card: str, commit: str) -> str:
    """Return the ref, which stays until the user deletes it."""
    ref = kept_ref(card, commit).replace(KEPT, UNPUSHED, 1)
    await git(root, "update-ref", ref, commit)
    return ref


async def commit_of_files(worktree: Worktree, env: Mapping[str, str]) -> str:
    """A commit of the worktree as it stands, with what is uncommitted. No branch, index or file changes."""
    with TemporaryDirectory() as folder:
        env = {**env, "GIT_INDEX_FILE": f"{folder}/index"}
        await worktree.git("read-tree", worktree.ref, env=env)
        await worktree.git("add", "--all", env=env)
        tree = await worktree.git("write-tree", env=env)
    if tree == await worktree.git("rev-parse", f"{worktree.ref}^{{tree}}"):
        return await worktree.git("rev-parse", worktree.ref)
    return await worktree.git(
        "commit-tree", "--no-gpg-sign", "-p", worktree.ref, "-m", "Uncommitted work", tree, env=env
    )


async def kept_refs(root: Path) -> set[str]:
    return set((await git(root, "for-each-ref", "--format=%(refname)", KEPT)).split())


async def drop(root: Path, ref: str) -> None:
    await git(root, "update-ref", "-d", ref)


async def keep_lost(root: Path, commits: Iterable[str], now: float) -> None:
    """The ref's name has the time, since git keeps none for a ref."""
    orders = "".join(f"update {LOST}/{int(now)}-{commit[:12]} {commit}\n" for commit in sorted(set(commits)))
    await git(root, "update-ref", "--stdin", stdin=orders)


async def drop_lost(root: Path, before: float) -> None:
    refs = await git(root, "for-each-ref", "--format=%(refname)", LOST)
    if old := [ref for ref, time in re.findall(rf"^({LOST}/(\d+)-\w+)$", refs, re.MULTILINE) if int(time) < before]:
        await git(root, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in old))


async def bring_back_branch(worktree: Worktree, commit: str) -> None:
    """Make the card's branch again at ``commit``, unless it exists."""
    if await find_commit(worktree.root, worktree.ref) is None:
        async with worktree_list_lock(worktree.root):
            await git(worktree.root, "branch", "--no-track", "--create-reflog", worktree.branch, commit)
