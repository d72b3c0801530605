"""Removing the lock files that a killed git of ours has left, and no others.

A lock file does not say whose it is. So each git call that writes has a note in the repository for as long as it runs,
and a note that outlives its call means that the call was cut off. A lock is removed only if it is no older than such a
note, and no live process could be holding it.

Our own locks, which ``exclusively`` takes, need none of this.
"""

import fcntl
import json
import os
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from loopstate.files import read_json_object
from loopstate.locks import take_inheritable

FORMAT_VERSION = 1
ORPHAN_PATIENCE = 5.0
POLL = 0.01

_NOTE = "meerkat-write-"
_READERS = {
    *("blame", "cat-file", "check-attr", "check-ignore", "commit-tree", "diff", "diff-files", "diff-index"),
    *("diff-tree", "for-each-ref", "fsmonitor--daemon", "grep", "hash-object", "log", "ls-files", "ls-tree"),
    *(
        "credential-cache--daemon",
        "ls-remote",
        "merge-base",
        "merge-tree",
        "patch-id",
        "rev-list",
        "rev-parse",
        "show",
        "status",
        "",
    ),
}


@dataclass(frozen=True)
class GitDirs:
    """A checkout's own git directory, and the one that all worktrees of its repository share."""

    own: Path
    common: Path

    @classmethod
    def at(cls, git_dir: Path) -> "GitDirs":
        own = _follow(git_dir, "gitdir: ") if git_dir.is_file() else git_dir.resolve()
        return cls(own, _follow(own / "commondir") if (own / "commondir").is_file() else own)

    @classmethod
    def of(cls, folder: Path) -> "GitDirs | None":
        """Find them without starting git, which would double the cost of each call that writes."""
        marker = next((place / ".git" for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)
        dirs = cls.at(marker) if marker else None
        return dirs if dirs and dirs.common.is_dir() else None

    def locks(self, refs: str = "refs/**/*") -> set[Path]:
        """List the lock files that a git in this checkout could have made. ``refs`` is a glob for the refs to count."""
        shared = ("packed-refs.lock", "packed-refs.new", "config.lock", "reftable/*.lock", f"{refs}.lock")
        patterns = [(self.own, "*.lock"), (self.own, "reftable/*.lock"), *((self.common, each) for each in shared)]
        return {lock for folder, pattern in patterns for lock in folder.glob(pattern)}


def verb_of(args: Sequence[str]) -> str:
    """Find the subcommand among git's arguments, such as ``log`` in ``-C folder log -1``."""
    words = (arg for before, arg in zip(("", *args), args, strict=False) if before not in ("-C", "-c", "--git-dir"))
    return next((word for word in words if not word.startswith("-")), "")


def only_reads(args: Sequence[str]) -> bool:
    """Whether a git with these arguments changes no ref, index or file, so that it can simply be run again."""
    match verb_of(args):
        case "config":
            return any(arg.startswith(("--get", "--list")) for arg in args)
        case "pack-objects":
            return "--stdout" in args
        case "remote":
            return "get-url" in args
        case "symbolic-ref":
            return args[-1] == "HEAD"
        case verb:
            return verb in _READERS


@asynccontextmanager
async def exclusively(path: Path, *, mode: int = 0o666, pause: float | None = None) -> AsyncIterator[None]:
    """Hold a lock of our own, and wait for it without blocking the other tasks. Unlike git's, it ends with its holder.

    The default ``mode`` leaves it to the umask, since several users may share a repository.
    """
    while (descriptor := take_inheritable(path, mode)) is None:
        await anyio.sleep(pause or POLL)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child that another thread is starting may hold a copy
        os.close(descriptor)


@contextmanager
def noting_write(dirs: GitDirs) -> Iterator[Path]:
    """Keep a note while git writes. The caller puts its name in git's arguments, and deletes it if git ends well."""
    note = dirs.common / f"{_NOTE}{os.urandom(8).hex()}"
    with note.open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump({"version": FORMAT_VERSION, "git_dir": os.path.relpath(dirs.own, dirs.common)}, file)
        file.flush()
        yield note


async def clear_after_cut_off_writes(common: Path) -> None:
    """Remove the locks of every call that was cut off. If there is none, this costs one listing of a folder."""
    for note in list(common.glob(f"{_NOTE}*")):
        with suppress(BlockingIOError, FileNotFoundError), note.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            began, facts = note.stat().st_mtime_ns, read_json_object(note) or {}
            if facts.get("version", FORMAT_VERSION) != FORMAT_VERSION:
                continue
            await _await_orphan(note.name)
            dirs = GitDirs((common / facts.get("git_dir", ".")).resolve(), common)
            if await remove_abandoned(dirs.locks(), since=began):
                note.unlink()


async def remove_abandoned(locks: Iterable[Path], *, since: int) -> bool:
    """Remove the locks that were written after ``since``, in nanoseconds. Return False if one may still be held."""
    seen = {lock: stat for lock in locks if (stat := _stat(lock)) and stat.st_mtime_ns >= since}
    ours = {lock: stat for lock, stat in seen.items() if stat.st_uid == os.geteuid()}
    held = await anyio.to_thread.run_sync(_held_inodes) if ours else set()
    for lock, stat in ours.items():
        # Its holder may have finished during the search, and another git may have taken the lock since.
        now = _stat(lock)
        if now and stat.st_ino not in held and (now.st_ino, now.st_ctime_ns) == (stat.st_ino, stat.st_ctime_ns):
            lock.unlink(missing_ok=True)
    return not any(map(_stat, ours))


def _held_inodes() -> set[int]:
    """Find the locks that are open in any process, or within the reach of a live git that writes.

    Git closes some locks while it holds them, as ``git commit`` does while its editor is open.
    """
    import psutil  # here, because it is slow to load and a stale lock is rare

    held: set[Path] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, SystemError):
            if process.name() in ("git", "git-receive-pack") and not only_reads(args := process.cmdline()[1:]):
                cwd = Path(process.cwd())
                # The folder may be named by an option, whose value is the next argument or follows an equals sign.
                named = [arg.removeprefix("--git-dir=") for arg in (*args, process.environ().get("GIT_DIR", ".git"))]
                others = [GitDirs.at(cwd / name) for name in named if os.path.exists(cwd / name / "HEAD")]
                held.update(lock for dirs in (GitDirs.of(cwd), *others) if dirs for lock in dirs.locks())
        with suppress(psutil.Error, OSError, SystemError):
            held.update(Path(file.path) for file in process.open_files() if file.path.endswith((".lock", ".new")))
    return {stat.st_ino for stat in map(_stat, held) if stat}


async def _await_orphan(name: str) -> None:
    """Wait for a git that has outlived the supervisor that started it, and end it if it takes long."""
    import psutil

    deadline = anyio.current_time() + ORPHAN_PATIENCE
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, SystemError):
            while f"meerkat.note={name}" in process.cmdline():
                if anyio.current_time() > deadline:
                    for each in (*process.children(recursive=True), process):
                        each.kill()
                await anyio.sleep(POLL)


def _follow(pointer: Path, prefix: str = "") -> Path:
    return (pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix(prefix).removesuffix("\n")).resolve()


def _stat(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return path.lstat()
    return None
