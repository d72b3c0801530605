"""Bringing a card's branch back from its run's private git folder. Nothing else in that folder comes back.

The folder stays until that is done, so commits that were made before a crash, a kill or a reboot still arrive.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

import anyio

from supervisor.foundation.text import one_line
from supervisor.sandbox.git import settings
from supervisor.sandbox.git.private import RECORD, UNDER_WAY
from supervisor.sandbox.git.refs import read_ref_files, read_refs
from supervisor.sandbox.git.untrusted import NO_HEAD, remove_pointers, replace_file
from supervisor.sandbox.overlap import both
from supervisor.sandbox.place import Pending, Place, read_record, save_record
from supervisor.workspace import kept
from supervisor.workspace.git import WorkspaceError, git, try_git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.repository import find_commit, identity_env
from supervisor.workspace.worktrees import commit as commits
from supervisor.workspace.worktrees.worktree import Worktree, delete_path

MOST_STASHED = 20
_REFTABLE_HEAD = b"ref: refs/heads/.invalid\n"
# All that is in a worktree's git folder while no merge, rebase or the like is under way.
_AT_REST = {"HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "index", "commondir", "gitdir", "logs", "refs"}


async def unfinished(place: Place, worktree: Worktree) -> str | None:
    """What the agent left half done in git, such as a merge, in words for that agent."""
    record = read_record(place.repository / RECORD)
    is_current = record.get("problem") and record["tip"] == await find_commit(worktree.root, worktree.ref)
    return record["problem"] if is_current else None


def tidy(place: Place, *, keeps_unfinished: bool = True) -> None:
    """Delete the private folder, unless it is still to come back or the agent's next turn needs what it left there."""
    if not (place.pending_file.exists() or (keeps_unfinished and (place.repository / RECORD).exists())):
        delete_path(place.repository)


async def bring_back(place: Place, worktree: Worktree, pending: Pending) -> list[str]:
    """Return what the user should hear about it."""
    common, before, problem, notes = place.repository / ".git", pending.tip, None, []
    if not (before and common.is_dir() and (worktree.root / ".git").exists()):
        return []
    real, own = GitDirs.at(worktree.root / ".git").common, common / "worktrees" / pending.own_name
    await anyio.to_thread.run_sync(remove_pointers, common)
    if not _is_untouched(common, own, pending.index_written, worktree.ref):
        private = _open_outside(place, worktree, own, real, len(before))
        if (common / "lfs").exists():
            await anyio.to_thread.run_sync(_copy_large_files, common, real)
        try:
            staged = None
            has_only_commits, tip = await both(_has_only_commits(private, own), _copy_tip(private, worktree, before))
            if not has_only_commits:
                problem = await commits.unfinished_in(private)
                tip = await _copy_tip(private, worktree, tip)  # that may have moved the branch
                staged = None if problem else await _commit_of_staged(private)
            await _take(private, worktree, before, tip, staged)
            notes += await _keep_stash(private, worktree, before)
        except WorkspaceError as error:
            cause = one_line(error.message.partition("\n")[0])
            notes.append(f"Any commits of its run could not be read, so only its files are kept. {cause}")
    if problem or (common / "refs/stash").exists():
        save_record(place.repository / RECORD, tip=await find_commit(worktree.root, worktree.ref), problem=problem)
    else:
        (place.repository / RECORD).unlink(missing_ok=True)
    return notes


async def _keep_stash(private: Worktree, worktree: Worktree, known: str) -> list[str]:
    """The run's stash is not the user's, and goes with its private folder."""
    notes = []
    if (private.root / ".git/refs/stash").exists():
        for commit in (
            await private.git("log", "--walk-reflogs", f"-{MOST_STASHED}", "--format=%H", "refs/stash")
        ).split():
            await _copy_objects(private.root, worktree.root, commit, known)
            await kept.keep(worktree.root, worktree.name, commit)
            notes.append(
                f"Its run left work on the stash. See it with: git stash show -p {kept.kept_ref(worktree.name, commit)}"
            )
    return notes


def _is_untouched(common: Path, own: Path, index_written: int | None, ref: str) -> bool:
    """Most runs only read, and then no git need be started."""
    with suppress(OSError):
        is_same = (own / "index").stat().st_ctime_ns == index_written and (own / "HEAD").read_text() == f"ref: {ref}\n"
        return (
            is_same
            and not os.listdir(common / "refs")
            and not (common / "logs").exists()
            and not (own / "logs").exists()
        )
    return False


def _open_outside(place: Place, worktree: Worktree, own: Path, real: Path, id_length: int) -> Worktree:
    """Give the private folder settings of ours, and a worktree with no files through which git can read it."""
    private = Worktree(place.repository, worktree.name, worktree.named_branch)
    common = place.repository / ".git"
    replace_file(common / "config", settings.as_file(settings.of_format(is_sha256=id_length == 64)))
    replace_file(common / "HEAD", NO_HEAD)
    replace_file(common / "objects/info/alternates", bytes(real / "objects") + b"\n")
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
    tree = await private.git("write-tree", "--missing-ok")
    if tree == await private.git("rev-parse", "HEAD^{tree}") or not await private.git("ls-tree", tree):
        return None
    env = await identity_env(private.root)
    return await private.git("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Staged", tree, env=env)


async def _copy_tip(private: Worktree, worktree: Worktree, known: str) -> str:
    """Return the commit at which the run has left its branch, once the real repository has it."""
    tip = read_ref_files(private.root / ".git").get(private.ref, "")
    if len(tip) != len(known) or tip == known:
        return known
    await _copy_objects(private.root, worktree.root, tip, known)
    return tip


async def _take(private: Worktree, worktree: Worktree, before: str, tip: str, staged: str | None) -> None:
    """Move the real branch, and stage what was staged on it."""
    root = worktree.root
    if staged:
        await _copy_objects(private.root, root, staged, tip)
    refs = await read_refs(GitDirs.at(root / ".git").common)
    if (now := refs.get(worktree.ref)) not in (before, tip, None):
        # Someone else has committed meanwhile. The run's changes are still in the files, and are committed next.
        await kept.keep(root, worktree.name, tip)
        return
    if now == tip:
        await _stage(worktree, staged or tip)
    else:
        reason = "reset: in the sandbox" if tip in refs.values() else "commit: in the sandbox"
        move = ("update-ref", "--create-reflog", "-m", reason, worktree.ref, tip, now or "")
        await both(git(root, *move), _stage(worktree, staged or tip))


async def _stage(worktree: Worktree, wanted: str) -> None:
    if (marker := worktree.path / ".git").is_file():  # a worktree that was deleted is checked out again
        own = GitDirs.at(marker).own
        for name in set(os.listdir(own)).intersection(UNDER_WAY):  # the run has taken that over
            delete_path(own / name)
        if (own / "HEAD").read_bytes() not in (os.fsencode(f"ref: {worktree.ref}\n"), _REFTABLE_HEAD):
            await worktree.git("symbolic-ref", "HEAD", worktree.ref)
        await worktree.git("read-tree", "--reset", wanted)


async def _copy_objects(private: Path, root: Path, wanted: str, known: str) -> None:
    """Do as a fetch does, but read no ref. The real repository checks that no object is missing."""
    pack = private / "returning.pack"
    with pack.open("wb") as file:
        packing = ("pack-objects", "--quiet", "--revs", "--local", "--stdout", "--window=0", "--missing=allow-any")
        await git(private, *packing, stdin=f"{wanted}\n^{known}\n", on_output=file.write)
    # One git does both, but it is stricter than a commit is, and knows nothing of a partial clone.
    if not (await try_git(root, "unpack-objects", "-q", "--strict", stdin=pack)).ok:
        await git(root, "unpack-objects", "-q", stdin=pack)
        await git(root, "rev-list", "--objects", "--quiet", "--missing=allow-promisor", wanted, f"^{known}", "--")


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
