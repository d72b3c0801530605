"""Whether a project that lands locally starts its cards from a base that is behind its upstream. This only reads."""

import shlex
from collections.abc import Collection
from contextlib import suppress

import anyio

from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import Project, read_projects
from supervisor.foundation.text import count
from supervisor.workspace import repository
from supervisor.workspace.git import git
from supervisor.workspace.remote import Remote, RemoteError, upstream_of

PATIENCE = 3


async def base_behind(project: Project, *, asks_remote: bool = True) -> str | None:
    """Say so if it is. A remote that does not answer at once is judged by the user's last fetch."""
    with suppress(MeerkatError):
        root, base = repository.nearest_checkout(project.directory()), project.base_ref
        if project.follows_remote or not (root and base and (upstream := await upstream_of(root, base))):
            return None
        head = await repository.find_commit(root, f"{base}@{{upstream}}")
        with suppress(RemoteError):
            head = await Remote(root, upstream[0]).head_of(upstream[1], PATIENCE) if asks_remote else head
        is_here = head and await repository.find_commit(root, head)
        missing = int(await git(root, "rev-list", "--count", f"refs/heads/{base}..{head}", "--")) if is_here else 0
        if head and (missing or not is_here):
            behind = f"{count(missing, 'commit')} behind" if missing else "behind"
            return (
                f"The base of {project.name}, {base}, is {behind} {'/'.join(upstream)}, and cards start from it. "
                f"Pull it, or follow the remote: meerkat project set {shlex.quote(project.name)} --land push"
            )
    return None


async def bases_behind(config: Config, names: Collection[str], *, asks_remotes: bool) -> list[str]:
    found: list[str] = []

    async def look(project: Project) -> None:
        found.extend(filter(None, [await base_behind(project, asks_remote=asks_remotes)]))

    with suppress(MeerkatError):
        projects = [each for each in read_projects(config.projects_file).values() if each.name in names]
        async with anyio.create_task_group() as tasks:
            for project in projects:
                tasks.start_soon(look, project)
    return sorted(found)
