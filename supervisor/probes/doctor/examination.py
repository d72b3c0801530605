"""The whole examination, in the environment of whichever process makes it."""

import time
from dataclasses import replace

import anyio

from loopstate.lifecycle.record import ProjectCheckout
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.store import open_store
from supervisor.agents.prices import read_prices
from supervisor.agents.registry import KINDS, kind_in
from supervisor.foundation.config import Config
from supervisor.foundation.projects import read_projects
from supervisor.loop.host.agents import installed_kinds
from supervisor.loop.limits.caveats import caveat_of
from supervisor.loop.limits.current import Limits
from supervisor.probes.doctor import machine, outlook, sandbox
from supervisor.probes.doctor.agents import examine_agent
from supervisor.probes.doctor.backlog import Backlog, read_backlog
from supervisor.probes.doctor.exchange import TIME_LIMIT, Request
from supervisor.probes.doctor.findings import Finding, Level, fail, noting_errors, ok, warn
from supervisor.probes.doctor.forges import examine_forges
from supervisor.probes.doctor.projects import examine_project
from supervisor.sandbox.confining import fault_here
from supervisor.workspace.repository import check_git_version

BOARD_PATIENCE = 8
AUDIT = "meerkat audit-config"


async def examine(config: Config, request: Request, *, by_supervisor: bool) -> list[Finding]:
    findings: list[Finding] = []
    with anyio.move_on_after(TIME_LIMIT) as limit:
        await _examine(config, request, BOARD_PATIENCE if by_supervisor else 0, findings)
    if limit.cancelled_caught:
        findings.append(fail("doctor", f"The remaining checks did not end within {TIME_LIMIT} s.", "meerkat logs"))
    return findings


async def _examine(config: Config, request: Request, patience: float, findings: list[Finding]) -> None:
    backlog = Backlog()
    with noting_errors(findings, "settings", AUDIT):
        read_prices(config.prices_file)
    with noting_errors(findings, "projects", f"correct {config.projects_file}"):
        read_projects(config.projects_file)
    findings.append(machine.examine_path(config))
    if findings[-1].level == Level.OK:
        with noting_errors(findings, "git", "git --version"):
            await check_git_version()
    with noting_errors(findings, "state", "meerkat logs"), open_store(config.state, create=False) as store:
        with noting_errors(findings, "board", "meerkat config list" if config.board.url else "meerkat board serve"):
            backlog = await read_backlog(config, store, patience)
            findings.append(ok("board", f"{backlog.board_url} answers, and lets Meerkat read its cards."))
        limits, holds = Limits(config.loop, store, time.time()), store.holds.all()
        findings += outlook.judge_holds(holds, backlog.cards, limits.now)
        findings += outlook.judge_faults([*store.jobs.active(), *store.jobs.delivered()])
        findings.append(outlook.judge_hours(config.loop, limits.now))
        if backlog.board_url:
            typical = store.spending.typical_run()
            findings += outlook.judge_budget(config.loop, backlog.cards, limits.spent_today, typical, limits.now)
            await _examine_queue(config, backlog, findings)
    findings += outlook.judge_warnings(config.loop)
    with noting_errors(findings, "power", "meerkat doctor"):
        findings.append(await machine.examine_power(config))
    confined: list[str] = []
    with noting_errors(findings, sandbox.SANDBOX, "meerkat project list"):
        confined = await _examine_sandbox(config, backlog, findings)
    with noting_errors(findings, "forges", "meerkat project list"):
        findings += await examine_forges(config, {one.card.project for one in backlog.cards})
    async with anyio.create_task_group() as tasks:
        failing = {one.card.project for one in backlog.cards if one.wait and one.wait.code == WaitCode.BASE_FAILS}
        for name in sorted(failing.intersection(confined)) if request.live else ():
            tasks.start_soon(_try_base, config, backlog.checkouts[name], findings)
        await _examine_agents(config, backlog, confined, request, findings)


async def _examine_sandbox(config: Config, backlog: Backlog, findings: list[Finding]) -> list[str]:
    """Return the projects whose runs are confined."""
    modes = sandbox.modes_in_use(config, [one.card.project for one in backlog.cards])
    fault, known = await fault_here(config.environ), read_projects(config.projects_file)
    confined = [name for name, mode in modes.items() if mode != "off" and not fault]
    is_network_open = not all(name in known and known[name].allow_host for name in confined)
    open_board = backlog.board_url if backlog.needs_no_token and is_network_open else None
    findings += sandbox.judge(modes, fault, is_set="sandbox" in config.loop.model_fields_set, open_board=open_board)
    return confined


async def _try_base(config: Config, checkout: ProjectCheckout | Wait, findings: list[Finding]) -> None:
    if isinstance(checkout, ProjectCheckout):
        with noting_errors(findings, f"project {checkout.project}", "meerkat project list"):
            findings.append(await sandbox.try_base_unconfined(config, checkout))


async def _examine_queue(config: Config, backlog: Backlog, findings: list[Finding]) -> None:
    with noting_errors(findings, "disk", "df -h"):
        folders = {
            name: checkout.folder
            for name, checkout in backlog.checkouts.items()
            if isinstance(checkout, ProjectCheckout)
        }
        findings += machine.examine_room(config, folders)
    for name, checkout in sorted(backlog.checkouts.items()):
        with noting_errors(findings, f"project {name}", "meerkat project list"):
            cards = [queued for queued in backlog.cards if queued.card.project == name]
            findings += await examine_project(config, name, checkout, cards)
    findings += outlook.judge_waits(config.loop, backlog.cards)
    findings += outlook.judge_reviews(config.loop, backlog)


async def _examine_agents(
    config: Config, backlog: Backlog, confined: list[str], request: Request, findings: list[Finding]
) -> None:
    """With no card to go by, the agent that the next one would get is examined, and the user's own."""
    workers = [queued.kind for queued in backlog.cards if queued.kind] if backlog.cards else installed_kinds(config)[:1]
    own = [] if backlog.cards else [name for name in config.kinds if name not in KINDS]
    kinds = dict.fromkeys((*workers, *(queued.reviewer for queued in backlog.cards if queued.reviewer), *own))
    for kind in (each for each in installed_kinds(config) if each not in kinds):  # which may stand in for a held one
        if caveat := caveat_of(config, kind):
            findings.append(warn(f"agent {kind}", caveat, "meerkat config set SESSION_TURN_TIMEOUT TIME"))
    if not (kinds or backlog.cards):
        mend = f"{KINDS[config.primary_kind].install_hint} && {machine.TAKE_PATH}"
        findings.append(warn("agents", "None is on PATH, so only script cards can run.", mend))
    found: dict[str, list[Finding]] = {kind: [] for kind in kinds}

    async def examine_one(kind: str) -> None:
        projects = [one.card.project for one in backlog.cards if kind in (one.kind, one.reviewer)] or [""]
        with noting_errors(found[kind], f"agent {kind}", kind_in(config, kind).install_hint):
            confined_as = next((name for name in projects if name in confined), None)
            found[kind] += await examine_agent(config, kind, request, confined_as)

    async with anyio.create_task_group() as tasks:
        for kind in kinds:
            tasks.start_soon(examine_one, kind)
    needed = {*workers, *own, *(queued.reviewer for queued in backlog.cards if queued.lands_by_review)}
    for kind, its in found.items():
        findings += its if kind in needed else map(_for_reviewer, its)


def _for_reviewer(finding: Finding) -> Finding:
    """The work itself gets done without the reviewer."""
    if finding.level != Level.FAIL:
        return finding
    return replace(finding, level=Level.WARN, message=f"It would only review. {finding.message}")
