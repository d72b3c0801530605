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

from supervisor.sandbox.git import hooks, settings
from supervisor.sandbox.git.refs import as_packed, read_refs
from supervisor.sandbox.git.settings import Setting
from supervisor.sandbox.git.untrusted import NO_HEAD, replace_file
from supervisor.sandbox.mounts import INSIDE, Mount, read, write
from supervisor.sandbox.place import Pending, Place, read_record
from supervisor.sandbox.request import GitUse, Request, SandboxError
from supervisor.workspace.git import THIS_CHECKOUT, ask_git, try_git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.repository import WORKTREES, nearest_checkout
from supervisor.workspace.worktrees import submodules
from supervisor.workspace.worktrees.worktree import Worktree, delete_path, is_locked

RECORD = "record.json"
# What git keeps in a worktree's own folder while a merge, a rebase or the like is under way.
UNDER_WAY = (
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
    *("REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer"),
)
_CHOOSE_SETTINGS = ("HOME", "XDG_CONFIG_HOME", "PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_REAL = INSIDE / "git"
_NAMED_FILES = ("core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template")


async def git_mounts(request: Request, pending: Pending) -> tuple[list[Mount], dict[str, str]]:
    """The mounts and the variables with which git works inside."""
    worktree, run = request.worktree, request.place.run
    marker = (worktree.path if worktree else request.cwd) / ".git"
    has_copy, is_plain = (
        request.git_use == GitUse.HAS_COPY,
        not worktree and nearest_checkout(request.cwd) != request.cwd,
    )
    # Settings that a run could have written must not choose what the next one is shown.
    listed = await _settings_in(request, Path("/") if has_copy or is_plain else marker.parent)
    fit = settings.fit_for_a_run(listed)
    (run / "gitconfig").write_bytes(settings.as_file(each for each in fit if not each.is_local))
    mounts = [read(INSIDE / "gitconfig", run / "gitconfig"), *_named_files(request, fit)]
    if worktree and has_copy:
        mounts += map(read, _object_folders(GitDirs.at(worktree.root / ".git").common / "objects"))
    elif worktree:
        if settings.signs_commits(listed):
            request.place.must_sign.touch()
        mounts += await _private_folder(request, worktree, [each for each in fit if each.is_local], pending)
    elif is_plain:  # if the run made it a repository, Meerkat's own git would obey that repository's settings
        marker.mkdir(exist_ok=True)
        pending.empty_git = str(marker)
        mounts.append(read(marker))
    else:
        mounts += map(read, (GitDirs.at(marker).common, marker))
    return mounts, {"GIT_CONFIG_GLOBAL": str(INSIDE / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}


async def _settings_in(request: Request, folder: Path) -> list[Setting]:
    if not shutil.which("git"):  # a plain folder needs none
        return []
    given = {name: request.env[name] for name in _CHOOSE_SETTINGS if name in request.env}
    return settings.parse(
        (await try_git(folder, "config", "--list", "--show-scope", "-z", env=given, inherit=False)).output
    )


def _named_files(request: Request, fit: Sequence[Setting]) -> Iterator[Mount]:
    folder = Path(request.env.get("XDG_CONFIG_HOME") or request.home / ".config", "git")
    named = [each.value.replace("~/", f"{request.home}/", 1) for each in fit if each.key in _NAMED_FILES]
    paths = (*(Path(each) for each in named if each.startswith("/")), folder / "ignore", folder / "attributes")
    return (read(path) for path in paths if path.exists() and path != Path(os.devnull))


async def _private_folder(
    request: Request, worktree: Worktree, local: Sequence[Setting], pending: Pending
) -> list[Mount]:
    if not (worktree.path / ".git").is_file():
        raise SandboxError(f"{worktree.path} is no longer a worktree. Move it away, and it is checked out again.")
    dirs, place = GitDirs.at(worktree.path / ".git"), request.place
    comes_back = request.git_use in (GitUse.COMMITS, GitUse.WORKS)
    folder = place.repository if comes_back else place.throw_away_repository
    tip = (refs := await read_refs(dirs.common)).get(worktree.ref)
    is_resumed = request.git_use == GitUse.WORKS and tip is not None and read_record(folder / RECORD).get("tip") == tip
    if not is_resumed:
        await anyio.to_thread.run_sync(_make_afresh, dirs, folder, await _head(worktree, dirs), place)
    borrowed = _object_folders(dirs.common / "objects")
    inside = [_REAL / "objects", *borrowed[1:]]
    own_settings = [*local, *hooks.installed_settings(place), Setting("core.bare", "false")]
    replace_file(folder / ".git/packed-refs", as_packed(refs))
    replace_file(folder / ".git/config", settings.as_file(own_settings))
    replace_file(folder / ".git/objects/info/alternates", b"".join(bytes(each) + b"\n" for each in inside))
    pending.checkout, pending.own_name = (str(worktree.root), worktree.name, worktree.branch), dirs.own.name
    if comes_back:
        index = folder / ".git/worktrees" / dirs.own.name / "index"
        pending.tip, pending.index_written = tip, None if is_resumed or not index.exists() else index.stat().st_ctime_ns
    mounts = [write(dirs.common, folder / ".git"), read(worktree.path / ".git"), *map(read, inside, borrowed)]
    if (large_files := dirs.common / "lfs/objects").is_dir():
        mounts.append(read(_REAL / "lfs/objects", large_files))  # git-lfs looks beside the borrowed objects
    if request.git_use == GitUse.SETS_UP:
        pending.is_set_up = True
        mounts += await _copies_of_submodules(worktree, place) if (worktree.path / ".gitmodules").exists() else []
    return mounts


async def _head(worktree: Worktree, dirs: GitDirs) -> bytes:
    if not (dirs.common / "reftable").exists():
        return (dirs.own / "HEAD").read_bytes()
    ref = await ask_git(worktree.path, *THIS_CHECKOUT, "symbolic-ref", "--quiet", "HEAD")
    return os.fsencode(f"ref: {ref}\n" if ref else f"{await worktree.git('rev-parse', 'HEAD')}\n")


def _make_afresh(dirs: GitDirs, folder: Path, head: bytes, place: Place) -> None:
    delete_path(folder)
    common = folder / ".git"
    own = common / "worktrees" / dirs.own.name
    for each in (own, common / "refs", common / "objects/info"):
        each.mkdir(parents=True)
    for name in ("hooks", "info"):
        hooks.copy_followed(dirs.common / name, common / name)
    hooks.copy_followed(place.installed_hooks / "files", common / "hooks")
    for source in (dirs.own / name for name in set(os.listdir(dirs.own)).intersection(("modules", *UNDER_WAY))):
        shutil.copytree(source, own / source.name, symlinks=True) if source.is_dir() else shutil.copy2(source, own)
    # The index keeps its time, by which git tells whether a file may have changed since.
    for source, target in ((dirs.common / "shallow", common), (dirs.own / "index", own), (dirs.own / "gitdir", own)):
        with suppress(FileNotFoundError):
            shutil.copy2(source, target)
    for source in dirs.own.glob("sharedindex.*"):
        shutil.copy2(source, own)
    (common / "HEAD").write_bytes(NO_HEAD)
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


async def _copies_of_submodules(worktree: Worktree, place: Place) -> list[Mount]:
    """The user's copies, and those of other cards, from which set-up fetches before it tries the network.

    Each is shown with its objects and refs alone, since its files and its settings are not the run's to read.
    """
    root, mounts = worktree.root, []
    # The names are the user's, since a card's own .gitmodules could name any repository in the checkout.
    names = {inner.relative_to(root) for inner in await submodules.populated(root)}
    names |= {Path(name) for name in await submodules.declared(root)}
    # A card that is at work could put a link in a folder's place at any moment.
    cards = [Worktree(root, path.name) for path in root.glob(f"{WORKTREES}/[!.]*")]
    tops = [root, *(each.path for each in cards if each.name != worktree.name and not is_locked(each))]
    copies = [top / name for top in tops for name in sorted(names) if (top / name).resolve() == top / name]
    for number, copy in enumerate(each for each in copies if (each / ".git").exists()):
        real, shown = GitDirs.at(copy / ".git").common, place.run / f"submodule-{number}"
        refs, objects = await read_refs(real), _object_folders(real / "objects")
        is_sha256 = any(len(commit) == 64 for commit in refs.values())
        replace_file(shown / "HEAD", NO_HEAD)
        replace_file(shown / "config", settings.as_file(settings.of_format(is_sha256=is_sha256)))
        replace_file(shown / "packed-refs", as_packed(refs))
        inside = [_REAL / f"submodule-{number}", *objects[1:]]
        replace_file(shown / "objects/info/alternates", b"".join(bytes(each) + b"\n" for each in inside))
        (shown / "refs").mkdir()
        with suppress(FileNotFoundError):
            shutil.copy2(real / "shallow", shown)
        mounts += [read(copy / ".git", shown), *map(read, inside, objects)]
    return mounts
