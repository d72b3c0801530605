"""Where a job's runs meet ``supervisor.sandbox``: before each run, and after it."""

import hashlib
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from loopstate.lifecycle.record import CardWarning, JobRecord
from loopstate.lifecycle.transitions import Deferred
from supervisor.agents.kind import Kind
from supervisor.agents.registry import KINDS, kind_in
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.projects import Project, host_fault, read_projects
from supervisor.foundation.settings import KindSettings
from supervisor.foundation.text import one_line
from supervisor.loop.host import sandboxing
from supervisor.loop.host.environment import run_environment
from supervisor.loop.host.paths import working_directory, worktree_of
from supervisor.loop.jobs.job_type import Decision, Tools
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import RunSpec
from supervisor.sandbox import confining
from supervisor.sandbox.allowed import guarded_places, path_fault
from supervisor.sandbox.git import returning, signing
from supervisor.sandbox.place import Place
from supervisor.sandbox.request import Request, SandboxError
from supervisor.workspace.git import WorkspaceError, ask_git, listed
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.repository import nearest_checkout
from supervisor.workspace.worktrees.commit import SIGNING_TIMEOUT, check_signing

MOST_HOSTS = 50
UNCONFINED, REFUSED_HOSTS = "unconfined", "refused_hosts"


def place_of(config: Config, job: JobRecord) -> Place:
    return Place(config.state.sandbox_of(job.id).absolute())


async def decide(tools: Tools, job: JobRecord) -> tuple[JobRecord, bool]:
    """Whether the job's next run is confined. Where ``auto`` cannot confine it, the job gets a warning."""
    mode, _ = sandboxing.mode_of(tools.config, job, tools.now)
    if mode == "off" or (fault := await confining.fault_here(tools.config.environ)) is None:
        return job, mode != "off"
    if mode == "on":
        raise sandboxing.must_wait(fault, tools.now)
    return job.with_warnings(CardWarning(UNCONFINED, f"It ran with no sandbox. {fault.message}")), False


async def before_run(tools: Tools, spec: RunSpec) -> RunSpec:
    """The run, inside its sandbox if it is to have one."""
    config, job, is_confined = tools.config, spec.job, spec.is_confined
    place = place_of(config, job)
    if is_confined is None:
        job, is_confined = await decide(tools, job)
    if not is_confined:
        if place.path.exists():
            place.end_run()
            returning.tidy(place, keeps_unfinished=False)
        return replace(spec, job=job)
    try:
        _, project = sandboxing.mode_of(config, job, tools.now)
        return replace(spec, job=job, confined=await confining.confine(request_for(config, spec, project, place)))
    except (SandboxError, WorkspaceError, ConfigError) as error:
        raise sandboxing.must_wait(error, tools.now) from None


def request_for(config: Config, spec: RunSpec, project: Project, place: Place) -> Request:
    job, guarded = spec.job, guarded_places(config)
    for fault in filter(None, (path_fault(path, guarded) for path in (*project.allow_read, *project.allow_write))):
        raise SandboxError(f"In project {project.name}, {fault}", remedy="meerkat project list")
    env = {**run_environment(config, job, is_agent=spec.is_agent), **spec.variables}
    kind, cwd = kind_in(config, job.spec.agent.kind) if spec.is_agent else None, spec.folder or working_directory(job)
    if config.root.resolve().is_relative_to(cwd.resolve()) or config.user_home.resolve().is_relative_to(cwd.resolve()):
        raise SandboxError(f"Its folder, {cwd}, holds your home or Meerkat's settings. Work in a narrower one.")
    name = kind and kind.name
    others = [each.own_files(env).folder for each in KINDS.values() if each.own_files and each.name != name]
    # The home is hidden anyway, and a wide folder in it may hold toolchains that every run needs.
    theirs = (path for key, each in config.kinds.items() if key != name for path in _paths(each.settings.agent_dirs))
    others += [path for path in theirs if sys.platform != "linux" or not path.is_relative_to(config.user_home)]
    settings = config.kinds[name].settings if name else KindSettings.from_layers(())
    for fault in filter(None, (path_fault(path, guarded) for path in settings.agent_dirs)):
        raise SandboxError(
            f"In AGENT_DIRS of {name}, {fault}", remedy=f"meerkat config set AGENT_DIRS PATH --kind {name}"
        )
    tokens = _paths(
        tuple(filter(None, (each.forge_token_file for each in read_projects(config.projects_file).values())))
    )
    ours = [config.state.ignore_rules(job.id), *filter(None, [config.loop.roles_dir, job.spec.agent.shim])]
    digest = hashlib.sha256(os.fsencode(job.spec.checkout.folder)).hexdigest()[:12]
    return Request(
        place,
        config.state.sandboxes.absolute() / "caches" / digest,
        cwd,
        env,
        spec.argv,
        spec.script,
        spec.worktree or worktree_of(job),
        spec.access.git_use,
        kind.own_files(env) if kind and kind.own_files else None,
        readable=[*_paths(project.allow_read), *(Path(each).absolute() for each in (*ours, *spec.access.readable))],
        writable=_paths((*project.allow_write, *settings.agent_dirs)),
        hidden=[
            *(each.absolute() for each in (*guarded, *tokens)),
            *_projects(config, job),
            *others,
        ],
        hosts=(*project.allow_host, *settings.agent_hosts, *(_provider(kind, env) if kind else ()))
        if project.allow_host
        else (),
        keeps_home=spec.is_agent,
    )


def _provider(kind: Kind, env: Mapping[str, str]) -> list[str]:
    """The agent's usual hosts, and any that a variable such as ANTHROPIC_BASE_URL names."""
    named = [urlsplit(value).netloc.rpartition("@")[2] for name, value in env.items() if name.endswith("_BASE_URL")]
    return [*kind.hosts, *(host for host in named if not host_fault(host))]


def _paths(given: tuple[str, ...]) -> list[Path]:
    return [Path(os.path.expanduser(path)) for path in given]


def _projects(config: Config, job: JobRecord) -> list[Path]:
    """Every project's folder, and the repository around it."""
    folders = [Path(job.spec.checkout.repository or job.spec.checkout.folder)]
    for project in read_projects(config.projects_file).values():
        with suppress(ConfigError, WorkspaceError):
            folders.append(folder := project.directory())
            if project.base_ref and (top := nearest_checkout(folder)):
                folders += (top, GitDirs.at(top / ".git").common)
    return [folder for folder in dict.fromkeys(folders) if folder.name]


async def catch_up(config: Config, job: JobRecord) -> None:
    """Do what must follow a run whose end was stored without that, because of an error."""
    if (place := place_of(config, job)).pending_file.exists():
        await confining.after_run(place)


async def after_run(
    tools: Tools, job: JobRecord, result: RunResult, *, warns_subject: bool
) -> tuple[JobRecord, RunResult, Decision | None]:
    """Bring the run's commits back. The decision is for a run that never got into its sandbox, and uses no attempt."""
    if not (place := place_of(tools.config, job)).run.exists():
        return job, result, None
    after = await confining.after_run(place)
    result = replace(result, was_confined=True, refused_hosts=after.refused_hosts)
    if not after.has_started and result.run.exit_code in (1, 127) and not result.run.tokens:
        fault = SandboxError(f"The sandbox did not start: {one_line(result.output, 500)}")
        return job, result, Decision(job, Deferred(sandboxing.wait_for(fault, tools.now)))
    noted = _with_warnings(job, after)
    if noted != job and warns_subject:
        with (store := tools.runtime.store).change():
            if reviewed := store.jobs.get(job.card_id):
                store.jobs.save(_with_warnings(reviewed, after))
    return noted, result, None


def _with_warnings(job: JobRecord, after: confining.Aftermath) -> JobRecord:
    if after.put_back:
        text = f"While it ran, {listed(after.put_back)} changed. That was undone, and the new file is kept beside it."
        job = job.with_warnings(CardWarning("agent_settings_changed", text))
    if after.replaced:
        text = (
            f"{listed(after.replaced)} was replaced while it ran. From then on the run could write it too, so read it."
        )
        job = job.with_warnings(CardWarning("agent_settings_changed", text))
    job = job.with_warnings(*(CardWarning("note", note) for note in after.git_notes))
    if not after.refused_hosts:
        return job
    hosts = tuple(dict.fromkeys((*job.work.refused_hosts, *after.refused_hosts)))[:MOST_HOSTS]
    text = (
        f"The sandbox refused it these hosts: {listed(hosts, MOST_HOSTS)}. Allow one with `project set --allow-host`."
    )
    others = (each for each in job.work.warnings if each.code != REFUSED_HOSTS)
    return job.with_work(refused_hosts=hosts, warnings=(*others, CardWarning(REFUSED_HOSTS, text)))


async def tidy(config: Config, job: JobRecord, *, keeps_home: bool) -> None:
    """Delete what the job's runs had in their sandbox, once the end of the last is stored."""
    await confining.tidy(place_of(config, job), keeps_home=keeps_home)


async def unfinished_git(config: Config, job: JobRecord) -> str | None:
    worktree = worktree_of(job)
    return await returning.unfinished(place_of(config, job), worktree) if worktree else None


async def sign_commits(config: Config, job: JobRecord) -> None:
    """A confined run has no key, so its commits are signed afterwards, if the repository signs its commits."""
    if not ((worktree := worktree_of(job)) and job.worktree and place_of(config, job).must_sign.exists()):
        return
    if await ask_git(worktree.path, "--git-dir=.git", "config", "--type=bool", "--get", "commit.gpgsign") == "true":
        env = run_environment(config, job, ssh_agent=True)
        await check_signing(worktree, env=env, timeout=min(SIGNING_TIMEOUT, config.loop.check_timeout))
        await signing.sign_commits(worktree, str(job.worktree.start), env=env, timeout=config.loop.check_timeout)
