"""Files in a worktree that must never be committed: copies from the user's checkout, and what tools leave behind."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import anyio

from loopstate.files import write_atomic
from supervisor.foundation.brief import PROCESS_DIR
from supervisor.workspace.folder import changed_since
from supervisor.workspace.git import THIS_CHECKOUT, WorkspaceError, ask_git, file_errors, git, records
from supervisor.workspace.repository import WORKTREES
from supervisor.workspace.worktrees.worktree import Worktree, delete_path

CACHES = (
    "__pycache__/",
    "*.egg-info/",
    ".venv",
    ".hypothesis/",
    ".mypy_cache/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".tox/",
    "node_modules",
    ".DS_Store",
)
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")  # how such files begin
_NEVER_COPIED = {".git", WORKTREES, PROCESS_DIR}


async def copy_files(worktree: Worktree, patterns: Sequence[str]) -> list[str]:
    """Copy the untracked files that match from the user's checkout into the worktree, and return their paths.

    A folder with nothing tracked in it is returned as one path.
    """
    if not patterns:
        return []
    wanted = [check_pattern(pattern) for pattern in patterns]
    tracked = {*records(await git(worktree.root, "ls-files", "-z")), *records(await worktree.git("ls-files", "-z"))}
    advice = "Fix that, or change the project's `copy` list."
    with file_errors(f"Cannot copy files from {worktree.root} into {worktree.path}", advice):
        return await anyio.to_thread.run_sync(_copy_all, worktree, wanted, tracked)


def files_to_copy(root: Path, patterns: Sequence[str]) -> Iterator[Path]:
    """The files of the user's checkout that the patterns match, those in folders last, and none in a cache."""
    pending = [match for pattern in patterns for match in _matches(root, check_pattern(pattern))]
    for path in pending:
        if path.is_file():
            yield path
        elif not (path.is_symlink() or _is_cache(path.name)):
            pending += _children(path)


def _is_cache(name: str) -> bool:
    return any(fnmatchcase(name, cache.removesuffix("/")) for cache in CACHES)


async def untracked(worktree: Worktree, *, env: Mapping[str, str] | None = None) -> list[str]:
    """List the untracked files and folders that git does not ignore.

    Pass the ``env`` from ``ignore_env`` to leave out copied files, and any new folder that holds only those.
    """
    collapsed = ("--directory", "--no-empty-directory")
    paths = records(await worktree.git("ls-files", "-z", "--others", "--exclude-standard", *collapsed, env=env))
    return [path.removesuffix("/") for path in paths]


async def written_but_ignored(worktree: Worktree, since: float, *, env: Mapping[str, str]) -> list[str]:
    """List the ignored files and folders that have changed, apart from caches.

    They are on no branch, so no reviewer would otherwise see them.
    """
    options = ("--others", "--ignored", "--exclude-standard", "--directory")
    paths = [PurePosixPath(path) for path in records(await worktree.git("ls-files", "-z", *options, env=env))]
    # Git also lists a folder that holds only ignored files, but the files' own paths are more precise.
    innermost = set(paths) - {parent for path in paths for parent in path.parents}
    return await changed_among(
        worktree,
        [str(path) for path in sorted(innermost) if path.name != PROCESS_DIR and not _is_cache(path.name)],
        since,
    )


async def changed_among(worktree: Worktree, paths: Sequence[str], since: float) -> list[str]:
    return await anyio.to_thread.run_sync(
        lambda: [path for path in paths if changed_since(worktree.path / path, since)]
    )


async def built_among(worktree: Worktree, paths: Sequence[str], since: float) -> list[str]:
    """The build output: files that a check has written since then, compiled ones, and folders that hold either.

    A compiled file counts since ``make`` does not write one again that is up to date.
    """
    return await anyio.to_thread.run_sync(lambda: [path for path in paths if _is_built(worktree.path / path, since)])


def _is_built(top: Path, since: float) -> bool:
    pending = [top]
    for path in pending:
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    if changed_since(path, since) or file.read(8).startswith(_COMPILED):
                        return True
            elif not (path.is_symlink() or _is_cache(path.name)):
                pending += _children(path)
    return False


async def undo_changes(worktree: Worktree) -> None:
    """Put tracked files back as they are in HEAD."""
    # Unstage first, or a new file that was only staged would be deleted.
    await worktree.git("reset", "--quiet")
    await worktree.git("reset", "--quiet", "--hard")


async def ignore_env(worktree: Worktree, private: Sequence[str], file: Path) -> dict[str, str]:
    """Write ignore rules for the ``private`` paths to ``file``, and return the variables that make git use them.

    Rules in ``info/exclude`` would hide those paths in the user's checkout too.
    """
    rules = [await _users_excludes(worktree), *CACHES, *map(_rule_for, private)]
    with file_errors(f"Cannot write {file}"):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(file, "\n".join(rules) + "\n", durable=False)
    return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.excludesFile", "GIT_CONFIG_VALUE_0": str(file.resolve())}


def _rule_for(path: str) -> str:
    # A rule cannot hold a line break, but `?` matches one.
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))


async def _users_excludes(worktree: Worktree) -> str:
    """Read the user's own ignore rules. Git reads a single excludes file, so ours has to repeat them."""
    configured = await ask_git(worktree.path, *THIS_CHECKOUT, "config", "--type=path", "--get", "core.excludesFile")
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    try:
        return os.fsdecode((default if configured is None else worktree.path / configured).read_bytes())
    except OSError:
        return ""


def check_pattern(pattern: str) -> tuple[str, ...]:
    """Split a ``copy`` pattern into its parts. Raise if it leaves the repository or names git's or our folders."""
    path = PurePosixPath(pattern)
    if path.is_absolute() or not path.parts or {"..", *_NEVER_COPIED} & set(path.parts):
        raise WorkspaceError(
            f"Cannot copy {pattern!r} into a worktree. In the project's `copy` list, name your own files "
            "by their path from the top of the repository, such as .env or config/*.local.json."
        )
    return path.parts


def _copy_all(worktree: Worktree, wanted: list[tuple[str, ...]], tracked: set[str]) -> list[str]:
    holds_tracked = {str(parent) for path in tracked for parent in PurePosixPath(path).parents}
    pending = [match.relative_to(worktree.root) for parts in wanted for match in _matches(worktree.root, parts)]
    copied: set[Path] = set()
    while pending:
        path = pending.pop()
        # A tracked parent is a link or a submodule, and the files below one are not this repository's.
        if any(str(place) in tracked or place in copied for place in (path, *path.parents)):
            continue
        if str(path) in holds_tracked:
            pending += [path / child.name for child in _children(worktree.root / path)]
        elif _copy(worktree, path):
            copied.add(path)
    return sorted(str(path) for path in copied if copied.isdisjoint(path.parents))


def _matches(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """Expand a glob, staying out of ``.git`` and other cards' worktrees. A name like ``[id]`` matches itself."""
    if not parts:
        yield folder
    elif parts[0] == "**":
        yield from _matches(folder, parts[1:])
        for child in _children(folder):
            if child.is_dir() and not child.is_symlink():
                yield from _matches(child, parts)
    else:
        for child in _children(folder):
            if child.name == parts[0] or fnmatchcase(child.name, parts[0]):
                yield from _matches(child, parts[1:])


def _children(folder: Path) -> list[Path]:
    try:
        return [child for child in folder.iterdir() if child.name not in _NEVER_COPIED]
    except OSError:
        return []


def _copy(worktree: Worktree, path: Path) -> bool:
    source, target = worktree.root / path, worktree.path / path
    if target.parent.resolve() != worktree.path.resolve() / path.parent or not (source.is_file() or source.is_dir()):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    delete_path(target)
    # A link that was asked for by name is followed: a relative link would point at nothing from the worktree.
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=_uncopyable)
    else:
        shutil.copy2(source, target)
    return True


def _uncopyable(folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    return [path.name for path in paths if path.name in _NEVER_COPIED or path.is_socket() or path.is_fifo()]
