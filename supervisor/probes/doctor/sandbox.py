"""Whether the sandbox starts, and whether it is why a project fails on its base."""

import os
import shlex
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio

from loopstate.lifecycle.record import CardText, JobRecord, JobSpec, ProjectCheckout, WorktreeState
from loopstate.lifecycle.states import Lane
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import Project, read_projects
from supervisor.loop.host.environment import run_environment
from supervisor.loop.host.paths import working_directory
from supervisor.loop.jobs import commands as project_commands
from supervisor.loop.jobs import confinement
from supervisor.loop.runs.spec import RunSpec
from supervisor.probes.doctor import commands
from supervisor.probes.doctor.findings import Finding, fail, ok, warn
from supervisor.sandbox import confining
from supervisor.sandbox.place import Place
from supervisor.sandbox.request import Confined
from supervisor.workspace.worktrees import excluded
from supervisor.workspace.worktrees import worktree as worktrees

BASE_TIME_LIMIT = 100
SANDBOX = "sandbox"


def modes_in_use(config: Config, projects: Collection[str]) -> dict[str, str]:
    """The mode of each project that has cards. With no card, the setting stands for them."""
    known = read_projects(config.projects_file)
    modes = {name: (name in known and known[name].sandbox) or config.loop.sandbox for name in projects}
    return modes or {"": config.loop.sandbox}


def judge(
    modes: Mapping[str, str], fault: MeerkatError | None, *, is_set: bool, open_board: str | None
) -> Iterator[Finding]:
    """``open_board`` is the address of a board that a run could use with no token."""
    if set(modes.values()) == {"off"}:
        if not is_set:
            message = "SANDBOX is not set, so an agent can do whatever you can. If you want that, set it to off."
            yield warn(SANDBOX, f"{message} {fault.message}" if fault else message, "meerkat config set SANDBOX auto")
    elif fault:
        judged, outcome = (fail, "No card that needs it runs.") if "on" in modes.values() else (warn, "Runs have none.")
        yield judged(SANDBOX, f"{outcome} {fault.message}", fault.remedy or "do that, then: meerkat doctor")
    else:
        without = [name for name, mode in modes.items() if mode == "off"]
        yield ok(SANDBOX, f"It starts, and runs are confined{', except in ' if without else ''}{', '.join(without)}.")
        if open_board:
            message = (
                f"A confined run can reach the board at {open_board}, which asks this machine for no token. "
                "An agent could change any card there."
            )
            yield warn(SANDBOX, message, "meerkat project set --allow-host HOST, which closes the network")


@asynccontextmanager
async def confined(config: Config, spec: RunSpec) -> AsyncIterator[Confined]:
    """The run's command, in a sandbox like that of its project's cards."""
    place = Place(config.state.sandbox_of(f"doctor-{os.urandom(8).hex()}").absolute())
    project = read_projects(config.projects_file).get(spec.job.project) or Project(spec.job.project)
    try:
        request = confinement.request_for(config, spec, project, place)
        yield await confining.confine(replace(request, caches=place.path / "caches"))  # its folder is never used again
    finally:
        with anyio.CancelScope(shield=True):
            await confining.after_run(place)
            place.delete()


async def try_base_unconfined(config: Config, checkout: ProjectCheckout) -> Finding:
    """Run the set-up and checks of a base that has failed confined. The base is the user's own code."""
    check, name = f"project {checkout.project}", shlex.quote(checkout.project)
    if checkout.recipe.untrusted:
        message = (
            "Its base was not tried with no sandbox, since its meerkat.toml has something that you have not trusted."
        )
        return warn(check, message, f"meerkat project trust {name}")
    with anyio.move_on_after(BASE_TIME_LIMIT):
        if failed := await _first_failure(config, checkout):
            return fail(check, f"Its base fails with no sandbox too. {failed}", f"meerkat project set {name} --verify")
        return fail(
            check,
            "Its base passes with no sandbox, so the sandbox lacks something that it needs.",
            f"meerkat project set {name} --allow-read PATH, or --allow-write, --allow-host or --sandbox off",
        )
    message = f"With no sandbox its base neither failed nor passed within {BASE_TIME_LIMIT} s."
    return warn(check, message, "run its set-up and checks yourself, in a fresh clone")


async def _first_failure(config: Config, checkout: ProjectCheckout) -> str | None:
    assert checkout.repository
    assert checkout.base
    scratch = worktrees.Worktree(Path(checkout.repository), f"doctor-{os.urandom(3).hex()}")
    job = JobRecord(
        "doctor", Lane.BASE_CHECK, JobSpec(CardText("doctor"), checkout), worktree=WorktreeState(scratch.name)
    )
    env = run_environment(config, job, ssh_agent=True)
    try:
        await worktrees.create_scratch(scratch, checkout.base)
        await excluded.copy_files(scratch, job.recipe.copy)
        setup = await project_commands.setup_run(config, job)
        scripts = {setup.label: str(setup.script)} if setup else {}
        for label, script in (scripts | {each: each for each in job.recipe.verify}).items():
            done = await commands.run(["/bin/sh", "-c", script], env, str(working_directory(job)), BASE_TIME_LIMIT + 1)
            if done.exit_code != 0:
                return f"`{label}` exited {done.exit_code}:\n{done.last_words}"
        return None
    finally:
        with anyio.CancelScope(shield=True):
            await worktrees.discard_scratch(scratch)
