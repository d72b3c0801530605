"""Registering a folder as a project, and changing or removing its entry."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopstate.store import open_store
from supervisor.evidence.patterns import matcher
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError, UsageError
from supervisor.foundation.forge_address import url_fault
from supervisor.foundation.project_file import INVALID, entries_to_trust
from supervisor.foundation.projects import SHARED_LISTS, Project, host_fault, pattern_fault, read_projects, save_project
from supervisor.foundation.text import printable
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.userfile import editing
from supervisor.foundation.vocabulary import Json, strings
from supervisor.loop import control
from supervisor.loop.host.project_file import shared_at
from supervisor.loop.host.projects import as_shared, shared_of
from supervisor.operations.naming import unused_prefix, unused_project_id
from supervisor.sandbox.allowed import guarded_places, path_fault
from supervisor.workspace.proposal.propose import propose
from supervisor.workspace.repository import (
    WORKTREES,
    base_commit,
    check_git_version,
    current_branch,
    has_folder,
    real_path,
    repository_root,
)
from supervisor.workspace.trees import paths_in
from supervisor.workspace.worktrees.excluded import check_pattern


@dataclass(frozen=True)
class Registered:
    board_id: str
    project: Project | None  # None for a project that only the board knows
    is_new: bool = False
    reasons: tuple[str, ...] = ()  # the files from which its commands were proposed
    entry: Json = field(default_factory=dict)  # what a new project has in projects.json


def current_folder() -> Path:
    """Where a card goes that names neither a folder nor a project."""
    folder = Path.cwd()
    if folder in (Path.home().resolve(), Path("/")) and not (folder / ".git").exists():
        raise UsageError(f"This would let an agent work in {folder}. Go to a repository, or say so with --dir.")
    return folder


async def project_for(
    config: Config,
    board: BoardClient,
    folder: Path | None,
    name: str | None,
    fields: Mapping[str, object] | None = None,
    *,
    exact: bool = False,
) -> Registered:
    """The project with that name, or at that folder. A folder that has none is registered, with ``fields``.

    A folder inside a repository stands for the nearest project above it, or else for the whole repository. With
    ``exact``, that folder is a project of its own.
    """
    check_allowed_paths(config, fields or {})
    with editing(config.root):
        known, rows = read_projects(config.projects_file), await board.projects()
        found = await locate_project(known, rows, folder, name, fields, exact=exact)
        if found.is_new and found.project:
            save_project(config.projects_file, found.project.name, found.entry)
            control.wake(config.state)
            found = replace(found, project=await as_it_runs(read_projects(config.projects_file)[found.project.name]))
        if not any(row.get("id") == found.board_id for row in rows):
            prefix = unused_prefix(found.board_id, {str(row.get("prefix")) for row in rows})
            await board.ensure_project(found.board_id, found.board_id, prefix)
    return found


async def locate_project(
    known: Mapping[str, Project],
    rows: Sequence[Json],
    folder: Path | None,
    name: str | None,
    fields: Mapping[str, object] | None = None,
    *,
    exact: bool = False,
) -> Registered:
    """What ``project_for`` would find among our projects and the board's ``rows``. It registers nothing."""
    if folder is not None:
        return await _by_folder(known, rows, folder, name, fields or {}, exact)
    assert name is not None
    found = _by_name(known, rows, name)
    if found.project and found.project.base_ref:  # a plain folder has no base, and needs no git
        await check_git_version()
    return found


def _board_id(rows: Sequence[Json], name: str) -> str | None:
    return next((str(row.get("id")) for key in ("id", "name") for row in rows if row.get(key) == name), None)


def _by_name(known: Mapping[str, Project], rows: Sequence[Json], name: str) -> Registered:
    board_id = _board_id(rows, name)
    if board_id is None and name not in known:
        raise _unknown(name, [*known, *(str(row.get("id")) for row in rows)])
    return Registered(board_id or name, known.get(board_id or name) or known.get(name))


async def _by_folder(
    known: Mapping[str, Project],
    rows: Sequence[Json],
    folder: Path,
    name: str | None,
    fields: Mapping[str, object],
    exact: bool,
) -> Registered:
    folder = _existing_folder(folder)
    root = await repository_root(folder)
    is_own_project = root is None or (exact and {".git", WORKTREES}.isdisjoint(folder.relative_to(root).parts))
    home = root if root and not is_own_project else folder
    places = [place for place in (folder, *folder.parents) if place.is_relative_to(home)]
    candidates = [project for project in known.values() if name in (None, project.name)]
    if project := next((project for place in places for project in candidates if project.is_at(place)), None):
        return Registered(_board_id(rows, project.name) or project.name, project)
    if name and name in known and known[name].path:
        raise MeerkatError(
            f"Project {name} is at {known[name].path}, not at {folder}. "
            f"Choose another name, or move it with: meerkat project set {name} --dir FOLDER"
        )
    if name is not None and name not in known and _board_id(rows, name) is None:
        _check_name(name)
    # A new folder never takes over a board's project just because their names are alike.
    taken = {*known, *(str(row.get(key)) for row in rows for key in ("id", "name"))}
    name = name or unused_project_id(home.name, taken)
    proposed, reasons = await _propose(root, home, fields) if root else ({}, ())
    project = Project(name, path=str(home))
    entry = {"local_path": project.path, **proposed, **fields}
    return Registered(_board_id(rows, name) or name, project, is_new=True, reasons=reasons, entry=entry)


async def _propose(root: Path, folder: Path, given: Mapping[str, object]) -> tuple[Json, tuple[str, ...]]:
    commit = await base_commit(root, str(given.get("base_ref") or "") or None)
    inside = folder.relative_to(root)
    if not await has_folder(root, commit, folder):
        return {}, ()  # no worktree would have this folder, so there is nothing to set up or check
    branch, proposal = await current_branch(root), await propose(folder)
    copy = tuple(str(inside / name) for name in proposal.copy)  # these paths start at the top of the repository
    commands = {"setup": proposal.setup, "verify": proposal.verify, "copy": copy}
    try:
        shared = await shared_at(root, folder, commit)
    except ConfigError:  # it holds the project, and a proposal would win over it once it is mended
        shared = dict.fromkeys(commands, ())
    commands = {key: values for key, values in commands.items() if key not in shared}
    trusted = entries_to_trust({key: values for key, values in shared.items() if given.get(key) is None})
    fields = {"base_ref": branch or commit, "merge_ref": branch, **commands, "trusted": trusted}
    return {key: value for key, value in fields.items() if value}, proposal.reasons if any(commands.values()) else ()


def entry_fields(
    *,
    base_ref: str | None,
    merge_ref: str | None,
    setup: Sequence[str],
    verify: Sequence[str],
    copy: Sequence[str],
    land: str | None = None,
    tests: Sequence[str] = (),
    protect: Sequence[str] = (),
    check_retries: int | None = None,
    sandbox: str | None = None,
    allow_read: Sequence[str] = (),
    allow_write: Sequence[str] = (),
    allow_host: Sequence[str] = (),
    remote: str | None = None,
    issues: str | None = None,
    forge: str | None = None,
    forge_url: str | None = None,
    forge_token_file: str | None = None,
) -> Json:
    """What was not given is left out, and what was given as blank is None, which removes it."""
    for pattern in filter(str.strip, copy):
        check_pattern(pattern)
    for fault in filter(None, map(pattern_fault, filter(str.strip, (*tests, *protect)))):
        raise UsageError(f"{fault}. Name files from the top of the repository, such as 'tests/' or '*.spec.ts'.")
    for fault in filter(None, map(host_fault, filter(str.strip, allow_host))):
        raise UsageError(fault)
    if forge_url and url_fault(forge_url):
        raise UsageError(f"--forge-url {url_fault(forge_url)}.")
    if forge_token_file and not os.path.isfile(
        forge_token_file := os.path.abspath(os.path.expanduser(forge_token_file))
    ):
        raise UsageError("--forge-token-file names no file. Save the token in a file, and give that file's path.")
    if issues and ("," in issues or not issues.isprintable()):
        raise UsageError("--issues takes one label, with no comma in it.")
    reads, writes = (
        [os.path.abspath(os.path.expanduser(path)) if path.strip() else "" for path in paths]
        for paths in (allow_read, allow_write)
    )
    lists = {"setup": setup, "verify": verify, "copy": copy, "tests": tests, "protect": protect}
    lists |= {"allow_read": reads, "allow_write": writes, "allow_host": allow_host}
    texts: Json = {"base_ref": base_ref, "merge_ref": merge_ref, "land": land, "sandbox": sandbox, "remote": remote}
    texts |= {"issues": issues, "forge": forge, "forge_url": forge_url, "forge_token_file": forge_token_file}
    fields: Json = {key: text.strip() or None for key, text in texts.items() if text is not None}
    for key, given in lists.items():
        if given:
            values = [value for value in given if value.strip()]
            fields[key] = values[0] if len(values) == 1 and key in ("setup", "verify") else values or None
    if check_retries is not None:
        fields["check_retries"] = check_retries
    return fields


def check_allowed_paths(config: Config, fields: Mapping[str, object]) -> None:
    for path in (*strings(fields.get("allow_read")), *strings(fields.get("allow_write"))):
        if fault := path_fault(path, guarded_places(config)):
            raise UsageError(fault)
        if not os.path.exists(path):
            raise UsageError(f"{path} does not exist. Make it first, since a run can be given only what is there.")


async def change_project(
    config: Config, name: str | None, here: Path, folder: Path | None, fields: Json, *, keeps_files: bool = False
) -> Project:
    """With no name, the project that ``here`` is in. With ``keeps_files``, meerkat.toml replaces what is removed."""
    check_allowed_paths(config, fields)
    with editing(config.root):
        known = read_projects(config.projects_file)
        project = find_project(known, name, here)
        if fields.get("land", "forge") != "forge":
            _refuse_if_proposing(config, project)
        if folder:
            fields = {**fields, "local_path": str(_existing_folder(folder))}
        if fields.get("base_ref") and (root := await repository_root(folder or project.directory())):
            await base_commit(root, fields["base_ref"])
        if emptied := [key for key in SHARED_LISTS if fields.get(key, True) is None and not keeps_files]:
            with suppress(MeerkatError):  # with no entry, the one in meerkat.toml would count
                fields = {**fields, **{key: [] for key in await shared_of(project) if key in emptied}}
        save_project(config.projects_file, project.name, fields)
    control.wake(config.state)
    return read_projects(config.projects_file)[project.name]


def _refuse_if_proposing(config: Config, project: Project) -> None:
    """Such a card would land in the new way, and leave its pull request open for the team."""
    with open_store(config.state, create=False) as store:
        urls = [each.url for each in store.pull_requests.followed() if each.project == project.name and each.is_open]
    if urls:
        raise MeerkatError(
            f"Project {project.name} still has open pull requests: {', '.join(urls[:5])}. "
            "Merge those or cancel their cards, and then change how it lands."
        )


async def as_it_runs(project: Project) -> Project:
    """For showing: with what its meerkat.toml shares, or with that file's fault."""
    try:
        return await as_shared(project)
    except MeerkatError as error:
        return replace(project, fault=error.message) if error.code == INVALID else project


async def idle_patterns(project: Project) -> list[str]:
    """The project's patterns that match no file of its base. One in ``tests`` would leave its tests unguarded."""
    with suppress(MeerkatError):
        if (project.tests or project.protect) and (root := await repository_root(project.directory())):
            paths = await paths_in(root, await base_commit(root, project.base_ref))
            patterns = (each for each in (*project.tests, *project.protect) if not each.startswith("!"))
            return [each for each in patterns if not any(map(matcher((each,)), paths))]
    return []


def remove_project(config: Config, name: str, here: Path) -> Project:
    """Only the entry goes. Cards, worktrees and branches stay."""
    with editing(config.root):
        project = find_project(read_projects(config.projects_file), name, here)
        save_project(config.projects_file, project.name, None)
    control.wake(config.state)
    return project


def find_project(known: Mapping[str, Project], name: str | None, here: Path) -> Project:
    if name and name in known:
        return known[name]
    places = [here / name] if name else [here, *here.parents]
    if project := next((project for place in places for project in known.values() if project.is_at(place)), None):
        return project
    raise _unknown(name or str(here), list(known))


def _unknown(name: str, names: Sequence[str]) -> MeerkatError:
    listed = f" The projects are: {', '.join(dict.fromkeys(names))}." if names else ""
    return MeerkatError(f"There is no project {name!r}.{listed} Register one with: meerkat project add FOLDER")


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(f"{name!r} cannot name a project. Use up to 64 letters, digits, dots, dashes or underscores.")


def _existing_folder(folder: Path) -> Path:
    # pathlib would raise for an unknown ~user, a loop of links, or a name that is too long.
    path = real_path(Path(os.path.expanduser(folder)))
    if not os.path.isdir(path):
        raise MeerkatError(f"{path} is not a folder. Name the repository, or the plain folder, to work in.")
    if printable(str(path)) != str(path) or str(path) != str(path).strip():
        raise MeerkatError(f"{str(path)!r} has a control character, or a space at its end. Rename that folder.")
    return path
