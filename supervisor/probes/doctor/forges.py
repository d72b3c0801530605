"""Each project's remote and forge, and whether what they let in is kept from the user's own files."""

import shlex
from collections.abc import Collection, Iterator

import anyio

from supervisor.forges.trial import try_project
from supervisor.foundation.config import Config
from supervisor.foundation.forge_address import TOKEN_VARIABLES
from supervisor.foundation.projects import Project, read_projects
from supervisor.operations.upstream import base_behind
from supervisor.probes.doctor.findings import Finding, noting_errors, ok, warn
from supervisor.sandbox.confining import fault_here


async def examine_forges(config: Config, queued: Collection[str]) -> list[Finding]:
    """``queued`` are the projects that have cards."""
    projects = list(read_projects(config.projects_file).values())
    found: dict[str, list[Finding]] = {project.name: [] for project in projects}

    async def examine(project: Project) -> None:
        check, own = f"forge {project.name}", found[project.name]
        with noting_errors(own, check, "meerkat doctor, once the forge and the remote answer"):
            if said := await try_project(config, project):
                own.append(ok(check, " ".join(said)))
        if project.name in queued and (behind := await base_behind(project)):
            own.append(warn(f"project {project.name}", behind, "git pull"))
        is_off = (project.sandbox or config.loop.sandbox) == "off"
        own += judge_intake(
            config, project, is_confined=not (project.issues and (is_off or await fault_here(config.environ)))
        )

    async with anyio.create_task_group() as tasks:
        for project in projects:
            tasks.start_soon(examine, project)
    return [finding for own in found.values() for finding in own]


def judge_intake(config: Config, project: Project, *, is_confined: bool) -> Iterator[Finding]:
    check = f"forge {project.name}"
    if not is_confined:
        message = "Its issues are taken with no sandbox, so whoever writes one can have commands run as you."
        yield warn(check, message, f"meerkat project set {shlex.quote(project.name)} --sandbox on")
    named = {name for kind in config.kinds.values() for name in kind.named_variables()}
    for name in sorted(named.intersection(TOKEN_VARIABLES)) if project.land != "merge" or project.issues else ():
        yield warn(
            check, f"AGENT_ENV gives {name} to every run. Meerkat does not need that.", "take it out of AGENT_ENV"
        )
