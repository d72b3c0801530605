"""Trying a project's remote, its forge's token and that token's rights. Nothing is changed anywhere."""

from contextlib import aclosing, suppress

import anyio
import httpx

from supervisor.forges.connecting import Connections
from supervisor.forges.forge import ForgeRefused, ForgeUnavailable
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.forge_address import kind_at
from supervisor.foundation.projects import Project
from supervisor.foundation.text import count
from supervisor.foundation.transport.remote import http_client
from supervisor.loop.host.projects import forge_base
from supervisor.loop.host.remotes import forge_login, forge_site, remotes_of

PATIENCE = 20


async def find_kind(project: Project) -> str | None:
    """Gitea and Forgejo tell their version to anyone, so no token is sent."""
    with suppress(MeerkatError, httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError):
        if (site := await forge_site(project)) and not kind_at(site):
            async with http_client(site) as http:
                return "gitea" if "version" in (await http.get(f"{site}/api/v1/version")).json() else None
    return None


async def try_project(config: Config, project: Project) -> list[str]:
    """Return what works, in sentences. Raise at the first thing that does not."""
    with anyio.move_on_after(PATIENCE):
        said = [await _try_forge(config, project)] if project.uses_forge else []
        return [*said, await _try_remote(config, project)] if project.follows_remote else said
    raise ForgeUnavailable(f"The remote or the forge of {project.name} did not answer within {PATIENCE} s.")


async def _try_remote(config: Config, project: Project) -> str:
    remotes, branch = await remotes_of(config, project), forge_base(project)
    remote = remotes.truth
    if not await remote.head_of(branch):
        remedy = f"meerkat project set {project.name} --base-ref BRANCH --merge-ref BRANCH"
        raise ConfigError(f"{remote.name} has no branch {branch}. Push it, or name another: {remedy}", remedy=remedy)
    await remotes.own.try_pushing()
    return f"Cards start from {branch} of {remote.name}, which answers."


async def _try_forge(config: Config, project: Project) -> str:
    login, connections = await forge_login(config, project), Connections()
    address, remedy = login.address, f"meerkat project set {project.name} --forge-token-file FILE"
    async with aclosing(connections):
        rights = await connections.to(login, address.repository).rights()
        own = await connections.to(login, address.own_repository).rights()
        is_taking = project.issues and rights.has_issues
        issues = (
            await connections.to(login, address.repository).labelled_issues(str(project.issues)) if is_taking else []
        )
    lacks = None
    if project.land == "forge" and not own.can_write:
        lacks = f"cannot push to {address.own_repository}. Ask for write access, work from a fork,"
    elif project.issues and not rights.can_write:
        lacks = f"cannot write to {address.repository}, and only a writer can claim an issue. Ask for write access,"
    if lacks:
        raise ForgeRefused(f"{rights.login} {lacks} or use another token: {remedy}", remedy=remedy)
    if project.issues and not rights.has_issues:
        remedy = f"meerkat project set {project.name} --issues ''"
        raise ForgeRefused(
            f"{address.repository} has its issues turned off. Turn them on, or run: {remedy}", remedy=remedy
        )
    labelled = f" The label {project.issues} is on {count(len(issues), 'open issue')}." if is_taking else ""
    return f"{address.host} takes the token as {rights.login}'s, for {address.repository}.{labelled}"
