"""Looking at this machine for what admission needs: each project's folder, and the agents that are installed."""

import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import anyio

from loopstate.job import Recipe
from loopstate.queue import Wait
from supervisor.agents.role_discovery import discover, shim_folder
from supervisor.agents.roles import Roles
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.projects import Project, read_projects
from supervisor.foundation.transport.client import BoardClient
from supervisor.loop.situation import Site
from supervisor.workspace.git import try_git
from supervisor.workspace.repository import base_commit, repository_root

LOOK_TIMEOUT = 20


def agent_program(config: Config, kind: str) -> Sequence[str] | None:
    """Found here and passed on by its absolute path, so that a project cannot put its own in its place."""
    words = config.kinds[kind].settings.agent_command or (kind,)
    # An env file takes the quotes off a value, so a path with spaces arrives as several words.
    for first, *rest in dict.fromkeys((words, (" ".join(words),))):
        if found := shutil.which(os.path.expanduser(first), path=config.environ.get("PATH", os.defpath)):
            return [os.path.abspath(found), *rest]
    return None


def trusts_commands(config: Config, board: BoardClient) -> bool:
    """Whether a card's own script and checks may run. Whoever can write to the board could run code here."""
    return board.address.is_ours or config.loop.allow_board_commands


def installed_kinds(config: Config) -> list[str]:
    return [kind for kind in config.kind_order if agent_program(config, kind)]


def installed_roles(config: Config) -> Roles:
    return discover(config.home, list(dict.fromkeys((config.primary_kind, *config.kind_order))), config.loop.roles_dir)


def installed_shims(config: Config) -> dict[str, str]:
    return {kind: str(folder) for kind in config.kind_order if (folder := shim_folder(config.home, kind))}


async def look_at_projects(config: Config, board: BoardClient, project_ids: Collection[str]) -> dict[str, Site | Wait]:
    try:
        projects = read_projects(config.projects_file) if project_ids else {}
    except ConfigError as error:
        return dict.fromkeys(project_ids, Wait(error.message))
    if projects and not projects.keys() >= set(project_ids):
        # An entry may give the project's name in place of its id.
        named = {str(row.get("id")): projects.get(str(row.get("name"))) for row in await board.projects()}
        projects = {**{key: project for key, project in named.items() if project}, **projects}
    return {key: await _site(config, key, projects.get(key)) for key in project_ids}


async def _site(config: Config, project_id: str, project: Project | None) -> Site | Wait:
    if project is None:
        return Wait(
            f"Project {project_id} is not mapped to a folder in {config.projects_file}. "
            f"Run: meerkat project add FOLDER --name {project_id}"
        )
    try:
        with anyio.fail_after(LOOK_TIMEOUT):
            return await _look(config, project)
    except TimeoutError:
        return Wait(f"git did not answer about {project.path} in {LOOK_TIMEOUT} s. Check that disk, and access to it.")
    except MeerkatError as error:
        return Wait(error.message)


async def _look(config: Config, project: Project) -> Site:
    folder, recipe = project.directory().resolve(), Recipe(project.setup, project.verify, project.copy)
    root = await repository_root(folder) if config.loop.workspace == "worktree" else None
    base = await base_commit(root, project.base_ref) if root else None
    if root and base and await _is_tracked(root, base, folder):
        return Site(str(folder), str(root), base, recipe)
    return Site(str(folder), recipe=recipe)


async def _is_tracked(root: Path, base: str, folder: Path) -> bool:
    """A folder that merely lies inside a repository, as under a home of dotfiles, is in none of its worktrees."""
    return folder == root or (await try_git(root, "cat-file", "-e", f"{base}:{folder.relative_to(root)}")).ok
