"""A project's remotes, its forge and the forge's token."""

import os
import shlex
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from supervisor.foundation.children import run_briefly
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.forge_address import TOKEN_VARIABLES, ForgeAddress, Hosted, kind_at, site_of
from supervisor.foundation.layers import value_of
from supervisor.foundation.projects import Project
from supervisor.foundation.userfile import read_users_file
from supervisor.loop.host.projects import remote_branch
from supervisor.workspace.remote import Remote, RemoteError, remote_names, upstream_of
from supervisor.workspace.repository import repository_root

GH_TIMEOUT = 10
GH_LASTS = 120  # seconds for which gh is not asked again

_from_gh: dict[str, tuple[float, str]] = {}


@dataclass(frozen=True)
class Remotes:
    truth: Remote  # whose branch is the base
    own: Remote  # where cards' branches go: the same, or the user's fork


@dataclass(frozen=True)
class ForgeLogin:
    address: ForgeAddress
    token: str = field(repr=False)


async def remotes_of(config: Config, project: Project) -> Remotes:
    remotes = await _named_remotes(project)
    with suppress(ConfigError):  # git may have a login of its own
        login = await forge_login(config, project, remotes)
        tokens = {f"{urlsplit(login.address.site).scheme}://{login.address.host}": login.token}
        return Remotes(replace(remotes.truth, tokens=tokens), replace(remotes.own, tokens=tokens))
    return remotes


async def fetch_base(config: Config, project: Project) -> str:
    """Fetch the project's base and its merge branch, and return the latter's commit."""
    remote, head = (await remotes_of(config, project)).truth, None
    for ref in dict.fromkeys((project.base_ref or project.merge_ref, project.merge_ref or project.base_ref)):
        if not (head := ref and await remote.fetch(remote_branch(ref))):
            remedy = f"{_change(project)} --base-ref BRANCH --merge-ref BRANCH"
            raise RemoteError(f"{remote.name} has no branch {ref}. Push it, or name another: {remedy}", remedy=remedy)
    assert head
    return head


async def _named_remotes(project: Project) -> Remotes:
    """As on a forge's own advice, `origin` is a fork if there is an `upstream` on the same host."""
    if not (root := await repository_root(project.directory())):
        raise ConfigError(f"Project {project.name} is no git repository, so it has no remote.")
    names, branch = await remote_names(root), remote_branch(project.merge_ref or project.base_ref or "")
    followed = [upstream[0]] if (upstream := await upstream_of(root, branch)) else []
    usual = [*followed, "origin"] if project.land == "push" else ["origin", *followed]
    usual = [name for name in (*usual, *(names if len(names) == 1 else ())) if name in names]
    if not usual or project.remote not in (None, *names):
        remedy = f"git -C {shlex.quote(str(root))} remote add {shlex.quote(project.remote or 'origin')} URL"
        raise ConfigError(f"{root} has no remote {project.remote or 'origin'}. Add it: {remedy}", remedy=remedy)
    own, truth = Remote(root, usual[0]), Remote(root, project.remote or usual[0])
    if project.land != "push" and not project.remote and "upstream" in names:
        truth = Remote(root, "upstream")
    if truth == own or (project.land != "push" and (await _hosted(truth)).site == (await _hosted(own)).site):
        return Remotes(truth, own)
    return Remotes(truth, truth) if project.remote else Remotes(own, own)


async def works_from_fork(project: Project) -> bool:
    remotes = await _named_remotes(project)
    return remotes.truth != remotes.own


async def _hosted(remote: Remote) -> Hosted:
    return Hosted.at(await remote.url())


async def forge_site(project: Project) -> str | None:
    return (
        site_of(project.forge_url) if project.forge_url else (await _hosted((await _named_remotes(project)).truth)).site
    )


async def forge_login(config: Config, project: Project, remotes: Remotes | None = None) -> ForgeLogin:
    remotes = remotes or await _named_remotes(project)
    truth, own = await _hosted(remotes.truth), await _hosted(remotes.own)
    site = site_of(project.forge_url) if project.forge_url else truth.site
    if not (site and (kind := project.forge or kind_at(site))):
        remedy = f"{_change(project)} --forge github|gitea --forge-url URL"
        raise ConfigError(f"Which forge has project {project.name} cannot be told. Say it: {remedy}", remedy=remedy)
    address = ForgeAddress(kind, site, truth.repository, own.repository)
    if token := _from_file(project) or await _from_github_login(config, address):
        return ForgeLogin(address, token)
    remedy = f"{_change(project)} --forge-token-file FILE"
    others = f"Run `gh auth login`, set {address.token_variables(None)[0]}, or save" if kind == "github" else "Save"
    raise ConfigError(f"There is no token for {address.host}. {others} one in a file: {remedy}", remedy=remedy)


def _from_file(project: Project) -> str | None:
    if not project.forge_token_file:
        return None
    file = Path(os.path.expanduser(project.forge_token_file))
    token = (read_users_file(file) or "").strip()
    if not (token.isascii() and token.isprintable() and len(token.split()) == 1):
        fault = "must hold the token alone" if file.exists() else "is missing"
        remedy = f"{_change(project)} --forge-token-file FILE"
        raise ConfigError(f"The forge's token file, {file}, {fault}. Correct it, or run: {remedy}", remedy=remedy)
    return token


async def _from_github_login(config: Config, address: ForgeAddress) -> str | None:
    names = address.token_variables(value_of(config.loop_layers, "GH_HOST"))
    if not names or (token := next(filter(None, (value_of(config.loop_layers, name) for name in names)), None)):
        return token if names else None
    until, token = _from_gh.get(address.host, (0, ""))
    if time.monotonic() >= until:
        env = {name: value for name, value in config.environ.items() if name not in TOKEN_VARIABLES}
        with suppress(OSError):
            done = await run_briefly(["gh", "auth", "token", "--hostname", address.host], timeout=GH_TIMEOUT, env=env)
            if token := done.stdout.decode(errors="replace").strip() if done.exit_code == 0 else "":
                _from_gh[address.host] = (time.monotonic() + GH_LASTS, token)
    return token or None


def _change(project: Project) -> str:
    return f"meerkat project set {shlex.quote(project.name)}"
