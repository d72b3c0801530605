"""Signing a card's commits outside the sandbox, since no confined run gets the user's keys."""

import re
from collections.abc import Mapping

from supervisor.workspace.git import git
from supervisor.workspace.worktrees.worktree import Worktree

_PERSON = re.compile(r"^(author|committer) (.*?) ?<(.*)> (\d+ [+-]\d+)$", re.MULTILINE)


async def sign_commits(worktree: Worktree, start: str, *, env: Mapping[str, str], timeout: float) -> None:
    """Make the branch's unsigned commits again, signed. Their files, messages, authors and dates stay."""
    root, tip = worktree.root, await git(worktree.root, "rev-parse", worktree.ref)
    known = (start, f"--exclude={worktree.branch}", "--branches", "--remotes", "--tags")
    signed: dict[str, str] = {}
    for line in (
        await git(root, "rev-list", "--reverse", "--topo-order", "--parents", tip, "--not", *known, "--")
    ).splitlines():
        commit, *parents = line.split()
        header, _, message = (await git(root, "cat-file", "commit", commit)).partition("\n\n")
        if "\ngpgsig" in header and signed.keys().isdisjoint(parents):
            continue
        people = {
            f"GIT_{role.upper()}_{part}": value
            for role, *values in _PERSON.findall(header)
            for part, value in zip(("NAME", "EMAIL", "DATE"), values, strict=True)
        }
        lineage = [word for parent in parents for word in ("-p", signed.get(parent, parent))]
        making = ("commit-tree", "-S", *lineage, f"{commit}^{{tree}}")
        signed[commit] = await git(root, *making, env={**env, **people}, stdin=f"{message}\n", timeout=timeout)
    if tip in signed:
        await git(root, "update-ref", "-m", "commit (amend): signed", worktree.ref, signed[tip], tip)
