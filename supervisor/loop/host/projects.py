"""Looking at each project's folder: whether it is usable, where its base is, and where its cards land."""

import re
import shlex
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import anyio

from loopstate.lifecycle.record import JobRecord, ProjectCheckout, Recipe
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.project_file import FILE_NAME, Shared, with_shared
from supervisor.foundation.projects import Project, read_projects
from supervisor.foundation.text import one_line
from supervisor.foundation.transport.client import BoardClient
from supervisor.loop.host.project_file import project_at, shared_at
from supervisor.workspace.remote import fetched_name
from supervisor.workspace.repository import (
    base_commit,
    find_commit,
    has_folder,
    nearest_checkout,
    real_path,
    repository_root,
    was_ever_tracked,
)

LOOK_TIMEOUT = 20


def trusts_commands(config: Config, board: BoardClient) -> bool:
    """Whether a card's own script and checks may run. Whoever can write to the board could run code here."""
    return board.address.is_ours or config.loop.allow_board_commands


def project_of(config: Config, job: JobRecord) -> Project | None:
    projects = read_projects(config.projects_file)
    folder = Path(job.spec.checkout.folder)
    return projects.get(job.project) or next((each for each in projects.values() if each.is_at(folder)), None)


def remote_branch(ref: str) -> str:
    """The branch that a project's ``base_ref`` or ``merge_ref`` stands for on its remote."""
    return re.sub(r"^(refs/heads/|(refs/remotes/)?(origin|upstream)/)", "", ref)


def _as_followed(project: Project, ref: str | None) -> str | None:
    return fetched_name(remote_branch(ref)) if ref and project.follows_remote else ref


def base_branch(project: Project) -> str | None:
    return _as_followed(project, project.base_ref or (project.merge_ref if project.follows_remote else None))


def merge_branch(project: Project | None) -> str | None:
    """The name by which git knows it here. For a project that follows its remote, that is our fetched copy."""
    return _as_followed(project, project.merge_ref or project.base_ref) if project else None


def forge_base(project: Project) -> str:
    """The merge branch's name on the remote."""
    return remote_branch(project.merge_ref or project.base_ref or "")


def needs_pull_request(project: Project | None, job: JobRecord) -> bool:
    """Work with no commit has nothing to propose."""
    work = job.accepted
    return project is not None and project.land == "forge" and work is not None and work.start != work.tip


def target_name(config: Config, job: JobRecord) -> str:
    if (project := project_of(config, job)) and project.follows_remote:
        return f"the remote's {forge_base(project)}"
    return merge_branch(project) or "the merge branch"


async def merge_target(config: Config, job: JobRecord, root: Path) -> str:
    """The commit at which the job's merge branch now stands."""
    return await base_commit(root, merge_branch(project_of(config, job)))


async def look_at_projects(
    config: Config, board: BoardClient, project_ids: Collection[str]
) -> dict[str, ProjectCheckout | Wait]:
    """Each project's checkout as it is now, or why its cards cannot run."""
    try:
        projects = read_projects(config.projects_file) if project_ids else {}
    except ConfigError as error:
        return dict.fromkeys(project_ids, Wait.of(WaitCode.PROJECT, error.message, remedy=error.remedy))
    if projects and not projects.keys() >= set(project_ids):
        # An entry may give the project's name in place of its id.
        named = {str(row.get("id")): projects.get(str(row.get("name"))) for row in await board.projects()}
        projects = {**{key: project for key, project in named.items() if project}, **projects}
    return {key: await _checkout_or_wait(config, key, projects.get(key)) for key in project_ids}


async def _checkout_or_wait(config: Config, project_id: str, project: Project | None) -> ProjectCheckout | Wait:
    if project is None:
        remedy = f"meerkat project add FOLDER --name {shlex.quote(project_id)}"
        reason = f"Project {project_id} is not mapped to a folder in {config.projects_file}. Run: {remedy}"
        return Wait.of(WaitCode.PROJECT, reason, remedy=remedy)
    change = f"meerkat project set {shlex.quote(project.name)}"
    try:
        with anyio.fail_after(LOOK_TIMEOUT):
            return await _checkout(config, project_id, project)
    except TimeoutError:
        reason = f"git did not answer about {project.path} in {LOOK_TIMEOUT} s. Check that disk, and access to it."
        return Wait.of(WaitCode.PROJECT, reason, remedy=f"{change} --dir FOLDER")
    except MeerkatError as error:
        remedy = f"{change} --base-ref REF" if error.code == "BAD_BASE" else error.remedy or f"{change} --dir FOLDER"
        return Wait.of(WaitCode.PROJECT, error.message, remedy=remedy)


async def _checkout(config: Config, project_id: str, project: Project) -> ProjectCheckout:
    folder, recipe = real_path(project.directory()), recipe_of(project)
    mode = project.sandbox or config.loop.sandbox
    terms = "" if mode == "off" else ascii((mode, project.allow_read, project.allow_write, project.allow_host))
    in_place = ProjectCheckout(project_id, str(folder), recipe=recipe, sandbox_terms=terms)
    if config.loop.workspace != "worktree":
        return _with_file(in_place, await as_shared(project), mode) if project.base_ref else in_place
    if not (root := await repository_root(folder) or await _root_despite_ignoring(project, folder)):
        return in_place
    if await has_folder(root, base := await _base_of(project, root), folder):
        shared = _with_file(in_place, await project_at(project, root, folder, base), mode)
        return replace(
            shared, repository=str(root), base=base, fetched_as=project.name if project.follows_remote else None
        )
    # A folder that merely lies inside a repository, as under a home of dotfiles, has no base and no history there.
    if not project.base_ref and not await was_ever_tracked(root, folder):
        return in_place
    remedy = f"meerkat project set {shlex.quote(project.name)} --base-ref REF"
    raise ConfigError(
        f"The folder {folder} is not on the base, {project.base_ref or 'HEAD'}, so a card's worktree would lack it. "
        f"Commit it there, or name a base that has it: {remedy}. To work in the folder itself, have git ignore it.",
        remedy=remedy,
    )


def _with_file(checkout: ProjectCheckout, project: Project, mode: str) -> ProjectCheckout:
    if project.untrusted and mode == "off":
        raise needs_trust(project.name, project.untrusted)
    return replace(checkout, recipe=recipe_of(project), instructions=project.instructions)


def needs_trust(name: str, entries: Collection[str]) -> ConfigError:
    remedy, news = f"meerkat project trust {shlex.quote(name)}", one_line("; ".join(entries), 1000)
    return ConfigError(
        f"Its {FILE_NAME} has something new ({news}), which is not used without a sandbox. If you agree: {remedy}",
        remedy=remedy,
    )


def recipe_of(project: Project) -> Recipe:
    return Recipe(project.setup, project.verify, project.copy, project.untrusted)


async def _base_of(project: Project, root: Path) -> str:
    """Before the first fetch the user's own branch stands in. No card starts from it, since admission fetches first."""
    fetched = await find_commit(root, str(base_branch(project))) if project.follows_remote else None
    return fetched or await base_commit(root, None if project.follows_remote else project.base_ref)


async def shared_of(project: Project) -> Shared:
    """What the project's meerkat.toml says at this moment."""
    folder = real_path(project.directory())
    root = await repository_root(folder) or await _root_despite_ignoring(project, folder)
    return await shared_at(root, folder, await _base_of(project, root)) if root else {}


async def as_shared(project: Project) -> Project:
    return with_shared(project, await shared_of(project))


async def shared_project_of(config: Config, job: JobRecord) -> Project | None:
    """``project_of``, with what its meerkat.toml shares."""
    project, checkout = project_of(config, job), job.spec.checkout
    if not (project and checkout.repository) or project.fault:
        return project
    root = Path(checkout.repository)
    base = await find_commit(root, base_branch(project) or "HEAD") or str(checkout.base)
    return await project_at(project, root, Path(checkout.folder), base)


async def _root_despite_ignoring(project: Project, folder: Path) -> Path | None:
    """Find the repository of a folder that is on the project's base, though the branch now checked out ignores it."""
    if not (project.base_ref and (top := nearest_checkout(folder))):
        return None
    base = await find_commit(top, project.base_ref)
    return top if base and await has_folder(top, base, folder) else None
