"""Handing a card's worktree and conversation to the user for a while.

Before the user's session begins, the card is made ready to go on to its checks, and only a lock holds it back. So it
goes on however the session ends.
"""

import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from loopstate.lifecycle.record import JobRecord, Tries
from loopstate.lifecycle.states import Lane, Phase, Return
from loopstate.lifecycle.transitions import Deferred, TakenByUser, WorkReturned, advance, allows
from loopstate.store import Store
from supervisor.agents.kind import Launch
from supervisor.agents.registry import kind_in
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import start_command
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import FINISHED_STATUSES, Json, Status
from supervisor.keeper import client
from supervisor.loop import control
from supervisor.loop.acceptance.board_actions import send_back
from supervisor.loop.board_sync.ownership import is_marked_elsewhere
from supervisor.loop.host import sandboxing
from supervisor.loop.host.agents import agent_program
from supervisor.loop.host.environment import run_environment
from supervisor.loop.host.locks import TAKEN, holding
from supervisor.loop.host.paths import branch_of, working_directory
from supervisor.loop.jobs import confinement, inspecting, questions
from supervisor.loop.jobs.worktree import git_variables
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.operations.connection import change_card, find_card
from supervisor.operations.deciding import deciding_on, refuse_if_landed
from supervisor.operations.noting import is_read
from supervisor.sandbox import confining
from supervisor.sandbox.request import GitUse

LOCK_PATIENCE = 1
STOP_PATIENCE = 120
POLL = 0.05
_OF_THE_TERMINAL = ("TERM", "COLORTERM", "TERM_PROGRAM", "TERMINFO", "NO_COLOR", "EDITOR", "VISUAL", "PAGER")
_WHY = "It was taken by hand, and is checked and reviewed again."


@dataclass(frozen=True)
class Session:
    card: Card
    argv: Sequence[str]
    env: Mapping[str, str]
    folder: Path
    is_confined: bool


@asynccontextmanager
async def taking(config: Config, store: Store, board: BoardClient, ref: str, *, shell: bool) -> AsyncIterator[Session]:
    """Yield what to run in the user's terminal. Until that is over, nothing else runs on the card."""
    card = await find_card(board, ref)
    program = _command(config, _job_to_take(config, store, card), shell=shell, is_confined=False)[0]
    if not shutil.which(program, path=config.environ.get("PATH")):
        raise MeerkatError(f"Cannot start {program}, so nothing was changed. Install it, or set SHELL to another.")
    async with AsyncExitStack() as held:
        held.callback(control.wake, config.state)
        await _lock(held, config.state.take_lock(card.id), f"{card.identifier} is already taken, in another terminal.")
        await _stop(config, store, card)
        await _lock(held, config.state.card_lock(card.id), f"A process of {card.identifier} has not ended. Try again.")
        await confinement.catch_up(config, job := _job_to_take(config, store, card))
        held.push_async_callback(confinement.tidy, config, job, keeps_home=True)
        held.push_async_callback(confinement.catch_up, config, job)
        session = await _session(config, card, job, shell=shell)  # first, since work must not count as done if it fails
        await _make_ready_to_go_on(config, store, board, card)
        yield session


async def _lock(held: AsyncExitStack, path: Path, refusal: str) -> None:
    with anyio.move_on_after(LOCK_PATIENCE):
        return await held.enter_async_context(holding(path))
    raise MeerkatError(refusal)


def _job_to_take(config: Config, store: Store, card: Card) -> JobRecord:
    name, job = card.identifier, store.jobs.get(card.id)
    if card.status in FINISHED_STATUSES:
        raise MeerkatError(f"{name} is {card.status}. Only an open card can be taken.")
    if is_marked_elsewhere(card, config.state.loop_id()) or (card.holder and job is None):
        raise MeerkatError(f"{name} is held by {card.holder or 'a supervisor'} on another machine. Take it there.")
    if job and job.lane != Lane.WORKER:
        raise MeerkatError(f"{name} has no worktree of its own, so it cannot be taken.")
    has_begun = job and (job.worktree.has_work if job.worktree else job.step == Phase.WORK or not job.is_active)
    if not (job and has_begun and working_directory(job).is_dir()):
        raise MeerkatError(f"No work on {name} has begun yet. See what it waits for with: meerkat show {name}")
    return job


async def _stop(config: Config, store: Store, card: Card) -> None:
    """The supervisor starts nothing on a card that is taken, and stores how its last run has ended."""
    with anyio.move_on_after(STOP_PATIENCE):
        while (run := store.ledger.open_run(card.id)) or ((job := store.jobs.get(card.id)) and job.is_running):
            if not control.wake(config.state):
                if run:
                    remedy = start_command(config.root)
                    raise MeerkatError(f"Only a supervisor can end the run of {card.identifier}. Start one: {remedy}")
                return
            if run:
                client.stop(config.state.run_folder(run.id), client.Stop.TAKEN)
            await anyio.sleep(POLL)
        return
    raise MeerkatError(f"The run of {card.identifier} has not stopped. See why with: meerkat logs")


async def _make_ready_to_go_on(config: Config, store: Store, board: BoardClient, card: Card) -> None:
    async def queue(now: Card) -> Card:
        if now.status == Status.IN_REVIEW:
            await send_back(board, now, _WHY, Return.RESTACK, board.actor)
        elif now.status in (Status.BLOCKED, Status.AWAITING, Status.BACKLOG):
            await board.move(now, Status.TODO)
        return now

    with anyio.move_on_after(STOP_PATIENCE):
        while store.outbox.has(card.id) and control.is_running(config.state):  # or its result would be out of date
            await anyio.sleep(POLL)
    async with deciding_on(config, board, card.id) as card:
        await refuse_if_landed(store, card, "taken")
        comments = await board.comments(card.id)
        with store.change():
            job = _job_to_take(config, store, card)
            store.jobs.save(job := _as_done_by_hand(job, comments))
        await change_card(board, card.id, queue)
    questions.clear_question(job)


def _as_done_by_hand(job: JobRecord, comments: Sequence[Json]) -> JobRecord:
    """Whatever its agent was still to be told, the user has now dealt with. Only a note is still read."""
    job = replace(inspecting.forget_findings(job), tries=Tries()).with_work(is_done=True, changed_folder=True)
    if all(is_read(each, job, has_turn=False) for each in comments if questions.is_note(each)):
        heard = max([job.conversation.comments_read_until, *(str(each.get("created_at")) for each in comments)])
        job = job.with_conversation(next_message=None, comments_read_until=heard)
    if job.is_running:
        job = advance(job, Deferred(TAKEN))
    if allows(job, TakenByUser):
        return advance(job, TakenByUser(TAKEN))
    return advance(job, WorkReturned(_WHY, Return.RESTACK)) if allows(job, WorkReturned) else job


def _command(config: Config, job: JobRecord, *, shell: bool, is_confined: bool) -> list[str]:
    if shell:
        return [config.environ.get("SHELL") or "/bin/sh"]
    agent = job.spec.agent
    kind, program = kind_in(config, agent.kind), agent_program(config, agent.kind)
    if not (program and kind.interactive):
        remedy = f"meerkat take {job.identifier} --shell"
        raise MeerkatError(
            f"{job.identifier} has no agent that can be opened here. Open a shell: {remedy}", remedy=remedy
        )
    model = agent.model or config.kinds[agent.kind].settings.model
    return kind.interactive(
        Launch(program, working_directory(job), job.conversation.id, model, is_confined=is_confined)
    )


async def _session(config: Config, card: Card, job: JobRecord, *, shell: bool) -> Session:
    mode, project = sandboxing.mode_of(config, job, 0)
    fault = await confining.fault_here(config.environ) if mode != "off" else None
    if fault and mode == "on":
        raise fault
    is_confined, folder = mode != "off" and not fault, working_directory(job)
    argv = _command(config, job, shell=shell, is_confined=is_confined)
    variables = {name: config.environ[name] for name in _OF_THE_TERMINAL if name in config.environ}
    variables |= await git_variables(config, job) | {"PWD": str(folder)}
    variables |= {"GIT_EDITOR": variables.get("VISUAL") or variables.get("EDITOR") or "vi"}
    has_agent = job.spec.agent.kind in config.kinds
    if not is_confined:  # a shell is the user's own. An agent is given what its runs are, so the same account pays
        env = dict(os.environ) if shell else run_environment(config, job, is_agent=has_agent)
        return Session(card, argv, env | variables, folder, is_confined=False)
    spec = RunSpec(
        job, "take", Access(GitUse.WORKS if branch_of(job) else GitUse.LOOKS), 0, argv=argv, variables=variables
    )
    spec = spec if has_agent else replace(spec, script=f'exec "{argv[0]}"')
    confined = await confining.confine(
        confinement.request_for(config, spec, project, confinement.place_of(config, job))
    )
    return Session(card, confined.argv, confined.env, folder, is_confined=True)
