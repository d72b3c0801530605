"""Committing the changes that an agent left in its worktree.

``git commit`` runs the project's hooks, so that step is returned as a script, to be run under a keeper.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from supervisor.foundation.brief import PROCESS_DIR
from supervisor.workspace.cut_off import cause_of_cut_off
from supervisor.workspace.git import (
    THIS_CHECKOUT,
    GitTimeout,
    WorkspaceError,
    ask_git,
    git,
    git_command,
    listed,
    readable,
    records,
    try_git,
)
from supervisor.workspace.repository import find_commit, is_ancestor, operation_under_way
from supervisor.workspace.worktrees import pins, submodules
from supervisor.workspace.worktrees.worktree import Worktree, clear_locks, is_dirty, move_branch, unmerged_paths

SIGNING_TIMEOUT = 20


@dataclass(frozen=True)
class Leftovers:
    """The result of ``prepare_commit``."""

    staged: bool
    """Whether there is anything to commit."""
    problem: str | None = None
    """What the agent must fix before anything can be committed."""
    notes: tuple[str, ...] = ()
    """Sentences for the report."""


class _Problem(Exception):
    """Something that only the agent can fix without losing work."""


async def prepare_commit(worktree: Worktree, start: str, copied: Sequence[str], *, env: Mapping[str, str]) -> Leftovers:
    """Stage the agent's work on the card's branch. No process of the run may be alive."""
    await clear_locks(worktree)
    private = {PROCESS_DIR, *copied}
    notes: list[str] = []
    try:
        await _check_finished(worktree)
        notes += await _return_to_branch(worktree)
        notes += await _purge_history(worktree, start, private)
        await _unstage(worktree, start, private)
        await _check_nested_repositories(worktree, start, private, env)
        if populated := await submodules.populated(worktree.path):
            notes += await _check_submodules(worktree, populated, env)
        await _stage_all(worktree, env)
        if populated:
            await pins.record_pins(worktree.path)
    except _Problem as problem:
        return Leftovers(False, readable(str(problem)), tuple(notes))
    finally:
        # Unstage again, since a rule in the repository's .gitignore can un-ignore a private file.
        await _unstage(worktree, start, private)
    return Leftovers(bool(await _staged(worktree, "HEAD")), None, tuple(notes))


async def staged_tree(worktree: Worktree) -> str:
    return await worktree.git("write-tree")


async def unstage_new(worktree: Worktree, paths: Sequence[str]) -> None:
    """The files stay on the disk."""
    removing = ("update-index", "--force-remove", "-z", "--stdin")
    await git(worktree.path, *THIS_CHECKOUT, *removing, stdin="".join(f"{path}\0" for path in paths))


async def unfinished_in(worktree: Worktree) -> str | None:
    """Put HEAD back on the card's branch, or say what its agent must finish first."""
    try:
        await _check_finished(worktree)
        await _return_to_branch(worktree)
    except _Problem as problem:
        return readable(str(problem))
    return None


def commit_script(worktree: Worktree, message: str, copied: Sequence[str]) -> str:
    """Return a script that commits what is staged, with any changes that the project's hooks make to tracked files."""
    # Git's maintenance is off, because it would go on in the background, and the keeper would end it half-way.
    commit = "-c gc.auto=0 -c maintenance.auto=false commit --quiet --cleanup=whitespace"
    # The hooks are not run again on their own changes, since a hook that stamps a file would change it every time.
    unhooked = "git -c core.hooksPath=/dev/null -c core.safecrlf=false"
    private = shlex.join(f":(top,literal){path}" for path in (PROCESS_DIR, *copied))
    steps = (
        f"printf '%s\\n' {shlex.quote(message)} | git {commit} --file -",
        "branch=$(git branch --show-current)",
        # A hook may have switched to a branch of the user's.
        f'{{ [ "$branch" = {shlex.quote(worktree.branch)} ] || exit 0; }}',
        # A file that is gone may have been renamed, and then its new name is all that holds the work.
        "gone=$(git ls-files --deleted :/)",
        f'{unhooked} add "$([ -n "$gone" ] && echo --all || echo --update)"',
        f"{unhooked} reset --quiet HEAD -- {private}",
        "changed=$(git diff-index --cached --name-only HEAD --)",
        f'{{ [ -z "$changed" ] || {unhooked} {commit} --amend --no-edit --allow-empty; }}',
    )
    return " && ".join(steps)


def was_cut_off(exit_code: int | None, output: str) -> bool:
    """Whether a script of git commands failed because one was killed, ran out of room or met a lock.

    That is no fault of the work. After ``prepare_commit``, the commit script can simply run again.
    """
    return bool(exit_code and cause_of_cut_off(exit_code, output))


async def check_signing(
    worktree: Worktree, *, env: Mapping[str, str], timeout: float = SIGNING_TIMEOUT, inherit: bool = False
) -> None:
    """Raise if the repository signs its commits and signing fails or hangs.

    ``env`` is git's whole environment, unless ``inherit`` is set.
    """
    here = (worktree.path, "--git-dir=.git")
    wanted = await ask_git(*here, "config", "--type=bool", "--get", "commit.gpgsign", env=env, inherit=inherit)
    if wanted != "true":
        return
    try:
        trial = ("commit-tree", "-S", "-m", "Try signing", "HEAD^{tree}")
        answer = await try_git(*here, *trial, env=env, inherit=inherit, timeout=timeout)
        if answer.ok:
            return
        cause = f"failed, perhaps because it needs a passphrase ({answer.complaint})"
    except GitTimeout:
        cause = f"timed out after {timeout:g} s, probably asking for a passphrase"
    raise WorkspaceError(
        f"In {worktree.root}, commit signing {cause}. Unlock the key in gpg-agent or ssh-agent, "
        "or turn signing off there: git config commit.gpgsign false",
        remedy=git_command(worktree.root, "config", "commit.gpgsign", "false"),
    )


async def head(worktree: Worktree) -> str:
    return await worktree.git("rev-parse", "--verify", "HEAD")


async def differs_from(worktree: Worktree, commit: str) -> bool:
    """Whether HEAD is at another commit than ``commit``, or a tracked file has uncommitted changes."""
    edits = await worktree.git("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked")
    return bool(edits) or await head(worktree) != commit


async def has_changes(worktree: Worktree, start: str) -> bool:
    return bool(await worktree.git("diff-tree", "--ignore-submodules=none", "--end-of-options", start, "HEAD", "--"))


async def _check_finished(worktree: Worktree) -> None:
    conflicts = await unmerged_paths(worktree)
    if operation := await operation_under_way(worktree.path):
        detail = f", with conflicts in {listed(conflicts)}" if conflicts else ""
        raise _Problem(f"You left a git {operation} unfinished{detail}. Finish it or abort it.")
    if conflicts:
        raise _Problem(f"You left conflicts in {listed(conflicts)}. Resolve them, and `git add` the files.")


async def _return_to_branch(worktree: Worktree) -> list[str]:
    ref = await ask_git(worktree.path, *THIS_CHECKOUT, "symbolic-ref", "--quiet", "HEAD")
    place = f"the branch {readable(ref.removeprefix('refs/heads/'))}" if ref else "a detached HEAD"
    commit = await find_commit(worktree.path, "HEAD")
    if ref == worktree.ref and commit:
        return []
    tip = await find_commit(worktree.root, worktree.ref)
    if not commit or (tip and not await is_ancestor(worktree.root, tip, commit)):
        raise _Problem(
            f"You left the worktree on {place}, which lacks commits that {worktree.branch} had. "
            f"Switch back to {worktree.branch} and bring your work there."
        )
    await move_branch(worktree, commit)
    return [f"The agent worked on {place}, so {worktree.branch} was moved to it."]


async def _purge_history(worktree: Worktree, start: str, private: set[str]) -> list[str]:
    """Undo the agent's commits, keeping their changes, if any of them holds a private file."""
    every_path = ("--format=", "--name-only", "-z", "--no-renames", "--diff-merges=combined", "--no-show-signature")
    touched = records(await worktree.git("log", *every_path, "--end-of-options", f"{start}..HEAD", "--"))
    leaked = _private_among(touched, private)
    if not leaked:
        return []
    await worktree.git("reset", "--quiet", "--soft", start, "--")
    return [f"The agent committed {listed(leaked)}, which must stay private, so its commits were redone without it."]


async def _unstage(worktree: Worktree, start: str, private: set[str]) -> None:
    if leaked := _private_among(await _staged(worktree, start), private):
        await worktree.git("reset", "--quiet", start, "--", *leaked)


async def _stage_all(worktree: Worktree, env: Mapping[str, str]) -> None:
    answer = await worktree.try_git("add", "--all", env=env)
    if not answer.ok:
        raise _Problem(f"Your changes cannot be staged. Make `git add --all` work; it said: {answer.complaint}")


async def _check_nested_repositories(worktree: Worktree, start: str, private: set[str], env: Mapping[str, str]) -> None:
    """Refuse a nested repository that is no submodule. Git would commit only a pointer to it, and not its files."""
    others = records(await worktree.git("ls-files", "-z", "--others", "--exclude-standard", env=env))
    nested = {path.removesuffix("/") for path in others if path.endswith("/")}
    nested |= {path for path in await _staged(worktree, start, "A") if (worktree.path / path / ".git").exists()}
    nested = {
        path for path in nested if not (worktree.path / path).is_symlink() and not _private_among([path], private)
    }
    if nested and (stray := sorted(nested - await submodules.declared(worktree.path))):
        raise _Problem(
            f"A git repository of its own is in {listed(stray)}, so the files there cannot be committed. "
            "Delete its .git (and `git rm --cached` the folder if you added it), make it a submodule, or remove it."
        )


async def _check_submodules(worktree: Worktree, populated: list[Path], env: Mapping[str, str]) -> list[str]:
    if behind := await pins.update_to_pins(worktree, worktree.path):
        raise _Problem(
            f"The branch now pins {listed([str(inner.relative_to(worktree.path)) for inner in behind])} to another "
            "commit than is checked out there. Fetch that commit inside the submodule, and check it out."
        )
    notes = []
    for inner in reversed(populated):
        name = readable(str(inner.relative_to(worktree.path)))
        if await is_dirty(inner, env):
            raise _Problem(f"The submodule {name} has uncommitted changes. Commit them inside it, or undo them.")
        if await submodules.has_own_commits(inner / ".git") and (
            branch := await pins.save_in_users_copy(worktree, inner)
        ):
            notes.append(f"The submodule {name} has new commits. Push them from its branch {branch} in your checkout.")
        if await submodules.has_own_commits(inner / ".git"):
            notes.append(f"The submodule {name} has commits that exist only in this worktree. Push them from there.")
    return notes


async def _staged(worktree: Worktree, since: str, kinds: str = "ADMT") -> list[str]:
    options = ("--cached", "--name-only", "-z", "--ignore-submodules=none", f"--diff-filter={kinds}")
    return records(await worktree.git("diff-index", *options, "--end-of-options", since, "--"))


def _private_among(paths: list[str], private: set[str]) -> list[str]:
    """Return the private files and folders that are in ``paths``, or that contain one of ``paths``."""
    return sorted(private & {str(place) for path in paths for place in (path, *PurePosixPath(path).parents)})
