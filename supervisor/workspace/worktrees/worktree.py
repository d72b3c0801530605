"""Making and removing the worktrees of cards.

The supervisor may be killed between any two steps, so a half-done state is always recognisable: a marker file stays
beside a worktree until all its files are written, and a worktree is renamed before it is deleted.

``git worktree prune`` is never used, since it would also forget a user's own worktree on a disk that is not mounted.
"""

import glob
import itertools
import os
import re
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from loopstate.files import write_atomic
from loopstate.lifecycle.record import LANE
from supervisor.foundation.brief import PROCESS_DIR
from supervisor.workspace.git import (
    THIS_CHECKOUT,
    Answer,
    WorkspaceError,
    file_errors,
    git,
    git_command,
    listed,
    records,
    try_git,
)
from supervisor.workspace.locks import GitDirs, clear_after_cut_off_writes, exclusively, remove_abandoned
from supervisor.workspace.moving import undo_cut_off_move
from supervisor.workspace.repository import (
    WORKTREES,
    base_commit,
    common_dir,
    find_commit,
    is_ancestor,
    is_ignored,
)
from supervisor.workspace.worktrees import submodules

MAX_NAME = 60
# Git shows this to whoever tries to remove the worktree. It also tells our lock from a user's, so it must not change.
LOCK_REASON = "Meerkat has a card at work here, until that card is delivered, blocked or cancelled."


@dataclass(frozen=True)
class Worktree:
    root: Path
    name: str
    named_branch: str | None = None

    @property
    def path(self) -> Path:
        return self.root / WORKTREES / self.name

    @property
    def branch(self) -> str:
        return self.named_branch or f"{LANE}/{self.name}"

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    async def git(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        return await git(self.path, *THIS_CHECKOUT, *args, env=env)

    async def try_git(self, *args: str, env: Mapping[str, str] | None = None) -> Answer:
        return await try_git(self.path, *THIS_CHECKOUT, *args, env=env)


def ref_safe(identifier: str) -> str:
    """A card's identifier as it can stand in the name of a ref or of a folder."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", identifier)[:MAX_NAME]


async def unused_name(root: Path, identifier: str) -> str:
    """Make a name from a card's identifier that no worktree or branch has yet."""
    stem = ref_safe(identifier).strip("-") or "card"
    refs = await git(root, "for-each-ref", "--format=%(refname)", f"refs/heads/{LANE}/")
    taken = {ref.split("/")[3] for ref in refs.split("\n") if ref} | {path.name for path in root.glob(f"{WORKTREES}/*")}
    # Many file systems ignore case, and branches are files too.
    taken = {name.lower() for name in taken}
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name.lower() not in taken)


async def create(worktree: Worktree, base: str, predecessors: Sequence[str] = (), *, env: Mapping[str, str]) -> str:
    """Create the branch and its worktree, and return the commit at which the card's own work starts."""
    root = worktree.root
    base, *predecessors = [await base_commit(root, ref) for ref in (base, *predecessors)]
    await _check_branch_is_free(worktree, base)
    await create_scratch(worktree, base)
    try:
        for commit in predecessors:
            await build_on(worktree, commit, env)
        start = await worktree.git("rev-parse", "HEAD")
        await move_branch(worktree, start)
    except WorkspaceError:
        await discard_scratch(worktree)
        raise
    return start


async def restore(worktree: Worktree) -> bool:
    """Check the branch out again if its worktree is gone, and return whether that was needed."""
    if is_checked_out(worktree):
        await git_dirs(worktree)
        await undo_cut_off_move(worktree.path)
        return False
    if not await find_commit(worktree.root, worktree.ref):
        raise WorkspaceError(
            f"The branch {worktree.branch} and its worktree are gone from {worktree.root}. "
            "Bring the branch back (`git fsck --lost-found` finds its commits), or add the card again.",
            remedy=git_command(worktree.root, "fsck", "--lost-found"),
        )
    async with checking_out(worktree):
        own_dir = _own_git_dir(worktree, await common_dir(worktree.root))
        if own_dir and (own_dir / "index").exists():
            # Reuse git's record of the worktree, which may hold the only copy of a commit.
            worktree.path.mkdir(exist_ok=True)
            (worktree.path / ".git").write_bytes(b"gitdir: " + bytes(own_dir) + b"\n")
            await clear_locks(worktree)
        else:
            await delete_tree(worktree)
            await _register(worktree, worktree.branch)
    return True


async def create_scratch(worktree: Worktree, commit: str) -> None:
    """Create a worktree with no branch at ``commit``, replacing whatever an earlier attempt left."""
    commit = await base_commit(worktree.root, commit)
    async with checking_out(worktree):
        await delete_tree(worktree)
        await _register(worktree, "--detach", commit)


async def discard_scratch(worktree: Worktree) -> None:
    await delete_tree(worktree)
    _unfinished_marker(worktree).unlink(missing_ok=True)


async def remove(worktree: Worktree, *, env: Mapping[str, str] | None = None) -> bool:
    """Remove the worktree if that loses no work, and return whether it is gone. The branch stays.

    Pass the ``env`` from ``ignore_env`` so that copied files, and files left by set-up or checks, do not count as work.
    """
    own_dir = _own_git_dir(worktree, await common_dir(worktree.root))
    if is_checked_out(worktree):
        if not (own_dir and (worktree.path / ".git").is_file()) or await _holds_work(worktree, own_dir, env):
            return False
    elif own_dir and (own_dir / "modules").exists() and not _trash(worktree).exists():
        # The user deleted the folder, so nobody checked its submodules for unpushed commits. Keep their repositories.
        return True
    await discard_scratch(worktree)
    return True


def lock(worktree: Worktree) -> None:
    """Keep ``git worktree remove`` and ``prune`` away, as ``git worktree lock`` does. A user's own lock stays."""
    if (file := _lock_file(worktree)) and not file.exists():
        write_atomic(file, LOCK_REASON, durable=False)


def is_locked(worktree: Worktree) -> bool:
    return (file := _lock_file(worktree)) is not None and file.exists()


def unlock(worktree: Worktree) -> None:
    if (file := _lock_file(worktree)) and file.exists() and not _is_users_lock(file):
        file.unlink(missing_ok=True)


def _lock_file(worktree: Worktree) -> Path | None:
    own_dir = _own_git_dir(worktree, GitDirs.at(worktree.root / ".git").common)
    return own_dir / "locked" if own_dir else None


def _is_users_lock(file: Path) -> bool:
    return file.exists() and file.read_bytes() != LOCK_REASON.encode()


async def git_dirs(worktree: Worktree) -> list[Path]:
    """Return the git directories that a commit here writes to: the shared one, then the worktree's own."""
    common = await common_dir(worktree.root)
    own_dir = _own_git_dir(worktree, common)
    if not (own_dir and (worktree.path / ".git").is_file()):
        raise WorkspaceError(
            f"{worktree.path} is no longer a worktree of {worktree.root}. If the repository has moved, run "
            "`git worktree repair` in that folder. Otherwise move the folder away, "
            "and the branch is checked out again.",
            remedy=git_command(worktree.path, "worktree", "repair"),
        )
    return [common, own_dir]


async def clear_locks(worktree: Worktree) -> None:
    """Remove the locks that a run's git has left since the worktree was made, unless a live git may hold them."""
    common, own_dir = await git_dirs(worktree)
    made = (own_dir / "commondir").stat().st_mtime_ns
    await remove_abandoned(GitDirs(own_dir, common).locks(glob.escape(worktree.ref)), since=made)


async def submodule_script(worktree: Worktree) -> str | None:
    """Return a script that checks out the worktree's submodules, except those that the card's work has moved."""
    if (worktree.path / ".gitmodules").is_file() and await submodules.declared(worktree.path):
        root = worktree.root.resolve()
        return submodules.populating_script(root, root / WORKTREES)
    return None


async def move_branch(worktree: Worktree, commit: str) -> None:
    """Point the branch at ``commit`` and attach HEAD to the branch. HEAD must already be at ``commit``."""
    async with worktree_list_lock(worktree.root):
        # Unlike update-ref, this refuses a branch that the user has checked out somewhere.
        await git(worktree.root, "branch", "--force", "--no-track", "--create-reflog", worktree.branch, commit)
    await worktree.git("symbolic-ref", "HEAD", worktree.ref)


async def unmerged_paths(worktree: Worktree) -> list[str]:
    entries = records(await worktree.git("ls-files", "--unmerged", "-z"))
    return sorted({entry.partition("\t")[2] for entry in entries})


async def is_dirty(checkout: Path, env: Mapping[str, str] | None) -> bool:
    # Both options are spelled out, because a user's configuration can hide either kind of change.
    everything = ("--untracked-files=normal", "--ignore-submodules=none")
    return bool(await git(checkout, *THIS_CHECKOUT, "status", "--porcelain", *everything, env=env))


async def _check_branch_is_free(worktree: Worktree, base: str) -> None:
    root = worktree.root
    if await find_commit(root, f"refs/heads/{LANE}"):
        raise WorkspaceError(
            f"{root} has a branch named {LANE!r}, so git cannot create {worktree.branch}. "
            f"Rename it: git branch -m {LANE} {LANE}-old",
            remedy=git_command(root, "branch", "-m", LANE, f"{LANE}-old"),
        )
    tip = await find_commit(root, worktree.ref)
    if tip and not await is_ancestor(root, tip, base):
        last_move = await git(root, "log", "--walk-reflogs", "-1", "--no-show-signature", "--format=%gs", worktree.ref)
        if not last_move.startswith("branch: "):
            raise WorkspaceError(
                f"The branch {worktree.branch} in {root} already holds commits, which starting again would lose. "
                "Rename or delete it, then try again."
            )


async def build_on(worktree: Worktree, commit: str, env: Mapping[str, str]) -> None:
    unattended = ("--ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", "--no-autostash")
    message = f"Merge {commit[:12]} to build on it"
    answer = await worktree.try_git("merge", *unattended, "--message", message, commit, env=env)
    if not answer.ok:
        conflicts = await unmerged_paths(worktree)
        cause = f"it conflicts in {listed(conflicts)}" if conflicts else answer.complaint
        raise WorkspaceError(
            f"Cannot start {worktree.branch} from the work of the cards before it. Merging {commit[:12]} failed: "
            f"{cause}. Merge that work into the base yourself, then try again."
        )


async def _holds_work(worktree: Worktree, own_dir: Path, env: Mapping[str, str] | None) -> bool:
    """Whether the worktree has a user's lock, is in a rebase, or has changes or commits that exist nowhere else."""
    if _is_users_lock(own_dir / "locked") or any((own_dir / f"rebase-{how}").exists() for how in ("merge", "apply")):
        return True
    if await is_dirty(worktree.path, env):
        return True
    if await worktree.git("rev-list", "-1", "HEAD", "--not", "--branches", "--tags", "--remotes", "--"):
        return True
    # A submodule that is no longer checked out still has its repository under `modules`.
    stored = [path.parent for path in own_dir.glob("modules/**/objects") if (path.parent / "HEAD").is_file()]
    git_folders = stored + [inner / ".git" for inner in await submodules.populated(worktree.path)]
    return any([await submodules.has_own_commits(folder) for folder in git_folders])


@asynccontextmanager
async def worktree_list_lock(root: Path) -> AsyncIterator[Path]:
    """Lock the repository's list of worktrees, and yield the shared git directory.

    Git reads every entry of ``.git/worktrees`` when it adds one, and fails on an entry that is half written.
    """
    common = await common_dir(root)
    async with AsyncExitStack() as stack:
        with file_errors(f"Cannot lock the worktrees of {root}"):
            await stack.enter_async_context(exclusively(common / "meerkat.flock"))
            await clear_after_cut_off_writes(common)
            _forget_half_registered(root, common)
        yield common


def _forget_half_registered(root: Path, common: Path) -> None:
    """Delete the entries that a killed ``git worktree add`` of ours has left. Git locks an entry until it is whole."""
    for marker in root.glob(f"{WORKTREES}/.*.unfinished"):
        entry = common / "worktrees" / marker.stem.removeprefix(".")
        if not (entry / "index").exists() and ((entry / "locked").exists() or not (entry / "gitdir").exists()):
            delete_path(entry)


@asynccontextmanager
async def checking_out(worktree: Worktree) -> AsyncIterator[None]:
    """Mark the worktree as unfinished while the ``with`` block registers it with git, then check out its files.

    Checking out may take long, so it happens outside the lock that registering needs.
    """
    marker = _unfinished_marker(worktree)
    try:
        with file_errors(f"Cannot create {worktree.path}"):
            await _hide_our_folders(worktree.root)
            marker.touch()
            yield
            # Git copies the user's sparse patterns to a new worktree. Without them, a card can write any file.
            (GitDirs.at(worktree.path / ".git").own / "info/sparse-checkout").unlink(missing_ok=True)
            await worktree.git("reset", "--hard", "--quiet")
            marker.unlink()
    finally:
        # With a leftover marker, a worktree that the user later makes here would look unfinished and be deleted.
        if not os.path.exists(worktree.path) and os.path.exists(marker):
            marker.unlink()


async def _hide_our_folders(root: Path) -> None:
    async with worktree_list_lock(root) as common:
        (common / "info").mkdir(exist_ok=True)
        with open(common / "info" / "exclude", "a+b") as exclude:
            exclude.seek(0)
            text = exclude.read()
            missing = [
                line for name in (WORKTREES, PROCESS_DIR) if (line := f"{name}/".encode()) not in text.splitlines()
            ]
            if missing:
                separator = b"\n" if text and not text.endswith(b"\n") else b""
                exclude.write(separator + b"\n".join(missing) + b"\n")
    (root / WORKTREES).mkdir(exist_ok=True)
    # A repository's own rules, such as `!*/`, outrank info/exclude.
    if not await is_ignored(root, WORKTREES) and not (rules := root / WORKTREES / ".gitignore").exists():
        rules.write_text("*\n")


async def _register(worktree: Worktree, *checkout: str) -> None:
    async with worktree_list_lock(worktree.root):
        await git(worktree.root, "worktree", "add", "--no-checkout", f"{WORKTREES}/{worktree.name}", *checkout)


async def delete_tree(worktree: Worktree) -> None:
    trash = _trash(worktree)
    with file_errors(f"Cannot delete {worktree.path}", "Delete that folder by hand."):
        if os.path.lexists(worktree.path):
            await anyio.to_thread.run_sync(delete_path, trash)
            worktree.path.rename(trash)
        async with worktree_list_lock(worktree.root) as common:
            if own_dir := _own_git_dir(worktree, common):
                await anyio.to_thread.run_sync(delete_path, own_dir)
        await anyio.to_thread.run_sync(delete_path, trash)


def delete_path(path: Path) -> None:
    """Delete whatever is at ``path``, following no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        # Some tools, Go among them, make their caches read-only.
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


def _own_git_dir(worktree: Worktree, common: Path) -> Path | None:
    """Find the worktree's own git directory, under ``.git/worktrees``.

    The search goes by each entry's ``gitdir`` file, since the worktree may be gone and the entry may have another name.
    """
    wanted = worktree.path.resolve()
    with suppress(FileNotFoundError):
        for entry in (common / "worktrees").iterdir():
            with suppress(OSError):
                pointer = os.fsdecode((entry / "gitdir").read_bytes()).removesuffix("\n")
                place = (entry / pointer).parent.resolve()
                # On macOS, the repository's path may be spelled in another letter case.
                is_alike = place.parts[-2:] == (WORKTREES, worktree.name)
                if place == wanted or (is_alike and place.parent.parent.samefile(worktree.root)):
                    return entry
    return None


def is_checked_out(worktree: Worktree) -> bool:
    """Whether the worktree exists and was checked out completely."""
    return worktree.path.is_dir() and any(worktree.path.iterdir()) and not _unfinished_marker(worktree).exists()


def _unfinished_marker(worktree: Worktree) -> Path:
    return worktree.path.with_name(f".{worktree.name}.unfinished")


def _trash(worktree: Worktree) -> Path:
    return worktree.path.with_name(f".{worktree.name}.trash")
