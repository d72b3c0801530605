"""Bringing a card's branch back from its run's private git folder. Nothing else in that folder comes back.

The folder stays until that is done, so commits that were made before a crash, a kill or a reboot still arrive.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

import anyio

from supervisor.sandbox.git import settings
from supervisor.sandbox.git.private import RECORD
from supervisor.sandbox.git.refs import read_refs
from supervisor.sandbox.git.settings import Setting
from supervisor.sandbox.git.untrusted import remove_pointers, replace_file
from supervisor.sandbox.place import Place, read_record, save_record
from supervisor.workspace import kept
from supervisor.workspace.git import WorkspaceError, git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.repository import find_commit, identity_env
from supervisor.workspace.worktrees import commit as commits
from supervisor.workspace.worktrees.worktree import Worktree, delete_path

# All that is in a worktree's git folder while no merge, rebase or the like is under way.
_AT_REST = {"HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "index", "commondir", "gitdir", "logs", "refs"}


def is_out(place: Place) -> bool:
    """Whether a run may have made commits that have not come back yet."""
    return bool(read_record(place.repository / RECORD).get("is_out"))


async def unfinished(place: Place, worktree: Worktree) -> str | None:
    """What the agent left half done in git, such as a merge, in words for that agent."""
    record = read_record(place.repository / RECORD)
    is_current = record.get("problem") and record["tip"] == await find_commit(worktree.root, worktree.ref)
    return record["problem"] if is_current else None


def tidy(place: Place, *, keeps_unfinished: bool = True) -> None:
    """Delete the private folder once it has come back, unless the agent's next turn needs what it left there."""
    record = read_record(place.repository / RECORD)
    if not (record.get("is_out") or (keeps_unfinished and record.get("tip"))):
        delete_path(place.repository)


async def bring_back(place: Place, worktree: Worktree) -> None:
    if not (record := read_record(place.repository / RECORD)).get("is_out"):
        return
    before, problem, dirs = record["tip"], None, GitDirs.at(worktree.path / ".git")
    common = place.repository / ".git"
    await anyio.to_thread.run_sync(remove_pointers, common)
    if before and not _is_untouched(common, dirs.own.name, record["index_written"], worktree.ref):
        private = _open_outside(place, worktree, dirs, len(before))
        await anyio.to_thread.run_sync(_copy_large_files, common, dirs.common)
        with suppress(WorkspaceError):  # the run has wrecked its git folder, and its work is still in the files
            staged = None
            if not await _has_only_commits(private, common / "worktrees" / dirs.own.name):
                problem = await commits.unfinished_in(private)
                staged = None if problem else await _commit_of_staged(private)
            await _take(private, worktree, before, staged)
    if problem or (common / "refs/stash").exists():
        tip = await find_commit(worktree.root, worktree.ref)
        save_record(place.repository / RECORD, is_out=False, tip=tip, problem=problem)
    else:
        save_record(place.repository / RECORD, is_out=False, tip=None)


def _is_untouched(common: Path, name: str, index_written: int | None, ref: str) -> bool:
    """Most runs only read, and then no git need be started."""
    own = common / "worktrees" / name
    with suppress(OSError):
        is_same = (own / "index").stat().st_ctime_ns == index_written and (own / "HEAD").read_text() == f"ref: {ref}\n"
        return (
            is_same
            and not os.listdir(common / "refs")
            and not (common / "logs").exists()
            and not (own / "logs").exists()
        )
    return False


def _open_outside(place: Place, worktree: Worktree, dirs: GitDirs, id_length: int) -> Worktree:
    """Give the private folder settings of ours, and a worktree with no files through which git can read it."""
    private = Worktree(place.repository, worktree.name, worktree.named_branch)
    common = place.repository / ".git"
    own = common / "worktrees" / dirs.own.name
    ours = [
        Setting("core.repositoryformatversion", "1"),
        Setting("extensions.objectformat", "sha1" if id_length == 40 else "sha256"),
    ]
    replace_file(common / "config", settings.as_file(ours))
    replace_file(common / "HEAD", b"ref: refs/heads/not-shown\n")
    replace_file(common / "objects/info/alternates", bytes(dirs.common / "objects") + b"\n")
    replace_file(own / "commondir", b"../..\n")
    replace_file(private.path / ".git", b"gitdir: " + bytes(own.absolute()) + b"\n")
    (common / "refs").mkdir(exist_ok=True)
    if not (own / "HEAD").is_file() or not (own / "HEAD").stat().st_size:  # as after a power cut
        replace_file(own / "HEAD", os.fsencode(f"ref: {worktree.ref}\n"))
    return private


async def _has_only_commits(private: Worktree, own: Path) -> bool:
    """Whether the run has left git on its branch, with nothing staged. That is usual, and takes one git to tell."""
    is_at_rest = (
        _AT_REST.issuperset(os.listdir(own)) and (own / "HEAD").read_bytes() == f"ref: {private.ref}\n".encode()
    )
    return is_at_rest and (await private.try_git("diff-index", "--cached", "--quiet", "HEAD", "--")).ok


async def _commit_of_staged(private: Worktree) -> str | None:
    tree = await private.git("write-tree")
    if tree == await private.git("rev-parse", "HEAD^{tree}") or not await private.git("ls-tree", tree):
        return None
    env = await identity_env(private.root)
    return await private.git("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Staged", tree, env=env)


async def _take(private: Worktree, worktree: Worktree, before: str, staged: str | None) -> None:
    """Move the real branch, and stage what was staged on it."""
    root, dirs = worktree.root, GitDirs.at(worktree.path / ".git")
    tip = await find_commit(private.root, private.ref) or before
    if (wanted := staged or tip) != before:
        await _copy_objects(private.root, root, wanted, before)
    refs = await read_refs(dirs.common)
    if (now := refs.get(worktree.ref)) not in (before, tip, None):
        # Someone else has committed meanwhile. The run's changes are still in the files, and are committed next.
        await kept.keep(root, worktree.name, tip)
        return
    if now != tip:
        reason = "reset: in the sandbox" if tip in refs.values() else "commit: in the sandbox"
        await git(root, "update-ref", "--create-reflog", "-m", reason, worktree.ref, tip, now or "")
    await worktree.git("read-tree", "--reset", wanted)


async def _copy_objects(private: Path, root: Path, wanted: str, known: str) -> None:
    """Do as a fetch does, but read no ref. The real repository checks each object, and that none is missing."""
    pack = private / "returning.pack"
    with pack.open("wb") as file:
        packing = ("pack-objects", "--quiet", "--revs", "--local", "--stdout", "--window=0")
        await git(private, *packing, stdin=f"{wanted}\n^{known}\n", on_output=file.write)
    await git(root, "unpack-objects", "-q", "--strict", stdin=pack)


def _copy_large_files(private: Path, real: Path) -> None:
    """Git LFS names each file for its content, so one that is misnamed could pass for another."""
    for file in filter(Path.is_file, private.glob("lfs/objects/*/*/*")):
        if not (target := real / "lfs/objects" / file.name[:2] / file.name[2:4] / file.name).exists():
            with file.open("rb") as opened:
                if hashlib.file_digest(opened, "sha256").hexdigest() != file.name:
                    continue
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, part := target.with_suffix(".part"))
            part.replace(target)
