"""Whether an agent starts, with the environment that its runs get, and who would pay for it."""

import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import Agent, CardText, JobRecord, JobSpec, ProjectCheckout
from loopstate.lifecycle.states import Lane
from supervisor.agents import codex
from supervisor.agents.events import Cause
from supervisor.agents.kind import Launch
from supervisor.agents.registry import KINDS, format_of, kind_in
from supervisor.foundation.config import Config, kind_file
from supervisor.loop.host.agents import agent_program, missing_protocol
from supervisor.loop.host.environment import run_environment
from supervisor.loop.limits.caveats import caveat_of
from supervisor.loop.limits.holds import OWN_SANDBOX_ADVICE
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.probes.doctor import commands, sandbox
from supervisor.probes.doctor.accounts import Account, Ask, find_account
from supervisor.probes.doctor.exchange import Request
from supervisor.probes.doctor.findings import Finding, fail, ok, warn
from supervisor.probes.doctor.live import PROMPT, try_request
from supervisor.probes.doctor.machine import TAKE_PATH

START_TIMEOUT = 30
LOGINS = {"claude": "claude auth login", "codex": "codex login", "opencode": "opencode auth login"}


def _job(kind: str, folder: str, project: str = "") -> JobRecord:
    spec = JobSpec(CardText("doctor"), ProjectCheckout(project, folder), agent=Agent(kind))
    return JobRecord("doctor", Lane.WORKER, spec)


def environment_of(config: Config, kind: str, folder: str = "/") -> dict[str, str]:
    return run_environment(config, _job(kind, folder), is_agent=True)


async def examine_agent(config: Config, kind: str, request: Request, confined_as: str | None = None) -> list[Finding]:
    """``confined_as`` names the project in whose sandbox the agent must work too."""
    check, program, agent = f"agent {kind}", agent_program(config, kind), kind_in(config, kind)
    if program is None:
        return [fail(check, "It is not on PATH.", f"{agent.install_hint} && {TAKE_PATH}")]
    if lack := missing_protocol(config, kind):
        return [fail(check, lack.reason, str(lack.remedy))]
    with tempfile.TemporaryDirectory(prefix="meerkat-doctor-", ignore_cleanup_errors=True) as folder:
        env, settings = environment_of(config, kind, folder), config.kinds[kind].settings

        async def ask(*arguments: str) -> commands.Output:
            return await commands.run([*program, *arguments], env, folder, START_TIMEOUT)

        findings, version = list(_missing_variables(config, kind, env, request)), ""
        if caveat := caveat_of(config, kind):
            findings.append(warn(check, caveat, "meerkat config set SESSION_TURN_TIMEOUT TIME"))
        for path in (each for each in settings.agent_dirs if not Path(each).expanduser().exists()):
            findings.append(warn(check, f"AGENT_DIRS names {path}, which does not exist.", f"mkdir -p {path}"))
        if has_version := format_of(config, kind) == kind:  # any other command might take the option for a prompt
            if (started := await ask("--version")).exit_code != 0:
                return [*findings, _no_start(config, kind, started, env, request)]
            version = started.stdout.strip().partition("\n")[0]
        findings.append(ok(check, f"{program[0]} starts: {version}" if has_version else f"{program[0]} is there."))
        findings.append(_judge_account(config, kind, await find_account(kind, version, env, ask), env, request))
        if request.live and has_version and kind == codex.CODEX.name and confined_as is None:
            findings += await _try_codexs_sandbox(settings.agent_args, ask)
        (prompt_file := Path(folder, "prompt.md")).write_text(PROMPT)
        launch = Launch(
            program, Path(folder), model=settings.model, extra_args=settings.agent_args, prompt_file=prompt_file
        )
        inside = None
        if confined_as is not None and (has_version or request.live):
            inside = await _try_confined(config, _job(kind, folder, confined_as), launch, is_live=request.live)
        must_ask, argv = (
            request.live and (confined_as is None or inside),
            [*agent.bridge_for(launch), *agent.argv(launch)],
        )
        if must_ask and (failure := await try_request(agent, argv, env, folder)):
            mend = _login(config, kind) if failure.cause == Cause.LOGIN else f"see what it says when you run: {kind}"
            return [*findings, fail(check, f"A real request failed: {failure.message}", mend)]
        if inside:
            mend = "meerkat project set --allow-read PATH, or --allow-host HOST, for what it lacks"
            return [*findings, fail(check, f"It works with no sandbox, but not inside one: {inside}", mend)]
        return [*findings, ok(check, "A real request was answered.")] if request.live else findings


async def _try_codexs_sandbox(arguments: Sequence[str], ask: Ask) -> list[Finding]:
    """A request with no tool would be answered although no command can run."""
    if re.search("danger-full-access|--dangerously-bypass|--yolo", " ".join(arguments)):
        return []
    said = (await ask("sandbox", "--", "true")).stderr.splitlines()
    message = "Its own sandbox cannot start, so it would run no command:"
    return [
        fail("agent codex", f"{message} {line}", OWN_SANDBOX_ADVICE)
        for line in said
        if codex.NO_SANDBOX.fullmatch(line)
    ]


async def _try_confined(config: Config, job: JobRecord, launch: Launch, *, is_live: bool) -> str | None:
    """What goes wrong in the sandbox, if anything does."""
    kind, folder = kind_in(config, job.spec.agent.kind), str(launch.cwd)
    argv = kind.argv(replace(launch, is_confined=True)) if is_live else [*launch.program, "--version"]
    async with sandbox.confined(config, RunSpec(job, kind.name, Access(), START_TIMEOUT, argv=argv)) as command:
        if is_live:
            command = command.behind(kind.bridge_for(launch))
            failure = await try_request(kind, command.argv, command.env, folder)
            return failure.message if failure else None
        started = await commands.run(command.argv, command.env, folder, START_TIMEOUT)
        return None if started.exit_code == 0 else started.last_words


def _missing_variables(config: Config, kind: str, env: Mapping[str, str], request: Request) -> Iterator[Finding]:
    for name in dict.fromkeys((*config.kinds[kind].settings.agent_env, *request.passed_by_shell.get(kind, ()))):
        if name not in env and name in request.shell_names:
            message = f"{name} is set in your shell, but the supervisor's runs do not get it."
            yield fail(f"agent {kind}", message, _pass_on(config, kind, name))


def _no_start(config: Config, kind: str, output: commands.Output, env: Mapping[str, str], request: Request) -> Finding:
    if output.exit_code is None:
        return fail(f"agent {kind}", f"It gave no version within {START_TIMEOUT} s.", KINDS[kind].install_hint)
    message = f"It does not start (exit {output.exit_code}). It said: {output.last_words}"
    mend = TAKE_PATH if output.exit_code == 127 else KINDS[kind].install_hint
    wanted = _unpassed(re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", output.last_words), env, request)
    return fail(f"agent {kind}", message, _pass_on(config, kind, wanted) if wanted else mend)


def _judge_account(config: Config, kind: str, account: Account, env: Mapping[str, str], request: Request) -> Finding:
    check = f"agent {kind}"
    if account.payer:
        return ok(check, f"It would pay with {account.payer}.")
    if account.lack is None:
        if request.live:
            return ok(check, "It does not say which account would pay.")
        return warn(check, "Whether it is logged in cannot be told without a request.", "meerkat doctor --live")
    if key := _unpassed([*re.findall(r"\w+_\w+", account.lack), *kind_in(config, kind).provider_keys], env, request):
        return fail(check, f"{account.lack} Your shell has {key}, but runs do not.", _pass_on(config, kind, key))
    return fail(check, account.lack, _login(config, kind))


def _unpassed(names: Sequence[str], env: Mapping[str, str], request: Request) -> str | None:
    return next((name for name in names if name in request.shell_names and name not in env), None)


def _login(config: Config, kind: str) -> str:
    return LOGINS.get(kind, kind_in(config, kind).login_hint)


def _pass_on(config: Config, kind: str, name: str) -> str:
    """The user's shell fills in the value. The file is made private before it gets one."""
    names = ",".join(dict.fromkeys((*config.kinds[kind].settings.agent_env, name)))
    file = shlex.quote(str(kind_file(config.root, kind)))
    return (
        f"meerkat config set AGENT_ENV {names} --kind {kind} && chmod 600 {file} && "
        f"printf '\\n%s\\n' \"{name}=${name}\" >> {file}"
    )
