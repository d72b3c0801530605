"""A run's private git folder, which is mounted in place of the repository's own.

It has copies of the settings, the hooks and the refs, and borrows the real objects, which are read only. Every git
command works in it, and none changes anything outside.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from supervisor.sandbox.git import settings
from supervisor.sandbox.git.refs import as_packed, read_refs
from supervisor.sandbox.git.settings import Setting
from supervisor.sandbox.git.untrusted import replace_file
from supervisor.sandbox.mounts import INSIDE, Mount, read, write
from supervisor.sandbox.place import read_record, save_record
from supervisor.sandbox.request import GitUse, Request
from supervisor.workspace.git import THIS_CHECKOUT, ask_git, try_git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.repository import WORKTREES
from supervisor.workspace.worktrees import submodules
from supervisor.workspace.worktrees.worktree import Worktree, delete_path

RECORD = "record.json"
_REAL = INSIDE / "git"
_NAMED_FILES = ("core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template")


async def git_mounts(request: Request) -> tuple[list[Mount], dict[str, str]]:
    """The mounts and the variables with which git works inside."""
    worktree, run = request.worktree, request.place.run
    checkout = worktree.path if worktree else request.cwd
    given = {name: value for name, value in request.env.items() if name in ("HOME", "XDG_CONFIG_HOME", "PATH")}
    given |= {
        name: request.env[name]
        for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
        if name in request.env
    }
    listed = ""
    if shutil.which("git"):  # a plain folder needs none
        listed = (await try_git(checkout, "config", "--list", "--show-scope", "-z", env=given, inherit=False)).output
    fit = settings.fit_for_a_run(settings.parse(listed))
    (run / "gitconfig").write_bytes(settings.as_file(each for each in fit if not each.is_local))
    mounts = [read(INSIDE / "gitconfig", run / "gitconfig"), *_named_files(request, fit)]
    if worktree and (checkout / ".git").is_file():
        mounts += await _private_folder(request, worktree, [each for each in fit if each.is_local])
    elif worktree:  # a reviewer's copy, which is a repository of its own and is thrown away
        mounts += map(read, _object_folders(GitDirs.at(worktree.root / ".git").common / "objects"))
    elif (checkout / ".git").exists():
        dirs = GitDirs.at(checkout / ".git")
        mounts += map(read, (dirs.common, checkout / ".git"))
    return mounts, {"GIT_CONFIG_GLOBAL": str(INSIDE / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}


def _named_files(request: Request, fit: Sequence[Setting]) -> Iterator[Mount]:
    folder = Path(request.env.get("XDG_CONFIG_HOME") or request.home / ".config", "git")
    named = [each.value.replace("~/", f"{request.home}/", 1) for each in fit if each.key in _NAMED_FILES]
    paths = (*(Path(each) for each in named if each.startswith("/")), folder / "ignore", folder / "attributes")
    return (read(path) for path in paths if path.exists() and path != Path(os.devnull))


async def _private_folder(request: Request, worktree: Worktree, local: Sequence[Setting]) -> list[Mount]:
    dirs, place = GitDirs.at(worktree.path / ".git"), request.place
    comes_back = request.git_use in (GitUse.COMMITS, GitUse.WORKS)
    folder = place.repository if comes_back else place.run / "repository"
    tip = (refs := await read_refs(dirs.common)).get(worktree.ref)
    goes_on = request.git_use == GitUse.WORKS and tip is not None and read_record(folder / RECORD).get("tip") == tip
    if not goes_on:
        await anyio.to_thread.run_sync(_copy, dirs, folder, await _head(worktree, dirs))
    borrowed = _object_folders(dirs.common / "objects")
    inside = [_REAL / "objects", *borrowed[1:]]
    replace_file(folder / ".git/packed-refs", as_packed(refs))
    replace_file(folder / ".git/config", settings.as_file([*local, Setting("core.bare", "false")]))
    replace_file(folder / ".git/objects/info/alternates", b"".join(bytes(each) + b"\n" for each in inside))
    if comes_back:
        index = folder / ".git/worktrees" / dirs.own.name / "index"
        written = None if goes_on or not index.exists() else index.stat().st_ctime_ns
        save_record(folder / RECORD, is_out=True, tip=tip, index_written=written)
    mounts = [write(dirs.common, folder / ".git"), read(worktree.path / ".git"), *map(read, inside, borrowed)]
    if (large_files := dirs.common / "lfs/objects").is_dir():
        mounts.append(read(_REAL / "lfs/objects", large_files))  # git-lfs looks beside the borrowed objects
    if request.git_use == GitUse.FETCHES_SUBMODULES:
        mounts += await _copies_of_submodules(worktree, dirs)
    return mounts


async def _head(worktree: Worktree, dirs: GitDirs) -> bytes:
    if not (dirs.common / "reftable").exists():
        return (dirs.own / "HEAD").read_bytes()
    ref = await ask_git(worktree.path, *THIS_CHECKOUT, "symbolic-ref", "--quiet", "HEAD")
    return os.fsencode(f"ref: {ref}\n" if ref else f"{await worktree.git('rev-parse', 'HEAD')}\n")


def _copy(dirs: GitDirs, folder: Path, head: bytes) -> None:
    delete_path(folder)
    common = folder / ".git"
    own = common / "worktrees" / dirs.own.name
    for each in (own, common / "refs", common / "objects/info"):
        each.mkdir(parents=True)
    for name in ("hooks", "info"):
        with suppress(FileNotFoundError):
            shutil.copytree(
                dirs.common / name,
                common / name,
                ignore=shutil.ignore_patterns("*.sample"),
                ignore_dangling_symlinks=True,
            )
    if (dirs.own / "modules").is_dir():
        shutil.copytree(dirs.own / "modules", own / "modules", symlinks=True)
    # The index keeps its time, by which git tells whether a file may have changed since.
    for source, target in ((dirs.common / "shallow", common), (dirs.own / "index", own), (dirs.own / "gitdir", own)):
        with suppress(FileNotFoundError):
            shutil.copy2(source, target)
    for source in dirs.own.glob("sharedindex.*"):
        shutil.copy2(source, own)
    (common / "HEAD").write_text("ref: refs/heads/not-shown\n")
    (own / "HEAD").write_bytes(head)
    (own / "commondir").write_text("../..\n")


def _object_folders(objects: Path) -> list[Path]:
    """The repository's objects, and those that it borrows in turn."""
    found = [Path(os.path.realpath(objects))]
    for folder in found:
        with suppress(FileNotFoundError):
            lines = os.fsdecode((folder / "info/alternates").read_bytes()).split("\n")
            others = (Path(os.path.realpath(folder / line)) for line in lines if line and not line.startswith("#"))
            found += [other for other in others if other not in found and other.is_dir()]
    return found


async def _copies_of_submodules(worktree: Worktree, dirs: GitDirs) -> list[Mount]:
    """The user's copies, and those of other cards, from which set-up fetches before it tries the network."""
    others = [path for path in worktree.root.glob(f"{WORKTREES}/[!.]*") if path != worktree.path]
    # The names are the user's, since a card's own .gitmodules could name any repository in the checkout.
    names = [inner.relative_to(worktree.root) for inner in await submodules.pinned(worktree.root)]
    names += [Path(name) for name in await submodules.declared(worktree.root)]
    copies = [top / name for top in (worktree.root, *others) for name in names if (top / name).resolve() == top / name]
    return [read(each) for each in (*copies, dirs.common / "modules") if each.is_dir()]
