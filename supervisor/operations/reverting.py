"""Undoing a card that has landed. The undoing is a card too, so it lands in the project's own way."""

import socket
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import Agent, Consent, JobRecord, Recipe, WorktreeState
from loopstate.lifecycle.states import Closed, Delivery, Ending, Lane, Phase
from loopstate.lifecycle.transitions import Admitted, Queued, WorkAccepted, WorkDelivered, advance
from loopstate.store import Store
from supervisor.foundation.card import META_MARK, META_REVERTS, META_WHY, Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import one_line
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import FINISHED_STATUSES, SCRIPT_KIND, Status
from supervisor.loop import control
from supervisor.loop.acceptance.merged_work import as_it_stands
from supervisor.loop.board_sync import messages
from supervisor.loop.board_sync.ownership import new_mark
from supervisor.loop.host.projects import merge_target, project_of, recipe_of, shared_project_of, target_name
from supervisor.loop.host.remotes import fetch_base
from supervisor.loop.scheduling.new_job import spec_for
from supervisor.operations.cards import Draft, create_card
from supervisor.operations.connection import change_card
from supervisor.operations.deciding import deciding_on
from supervisor.workspace import kept, repository
from supervisor.workspace.git import listed
from supervisor.workspace.merging.merge import Conflict, squash, temporary
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree

# No supervisor has a role of this name, so none claims the card in the moment before we do.
REVERTER = Actor("agent", "Meerkat revert")


async def built_on(board: BoardClient, card: Card) -> list[Card]:
    """The cards that come after it, directly or not."""
    found, ids = {}, [card.id]
    for card_id in ids:
        for link in await board.links_to_successors(card_id):
            if (later := await board.card(str(link["target"]))) and later.id not in ids:
                ids.append(later.id)
                found[later.id] = later
    return [each for each in found.values() if each.status != Status.CANCELED]


async def revert_card(
    config: Config, store: Store, board: BoardClient, ref: str, *, why: str = "", by_agent: bool = False
) -> Card:
    """Return the card that undoes it: accepted already, or with ``by_agent`` queued for an agent."""
    if board.actor.kind != "human":
        raise MeerkatError(f"Only a human reverts a card, and TASKCTL_ACTOR_KIND says that this is {board.actor.kind}.")
    async with deciding_on(config, board, ref) as card:
        job, work = await _landed_work(config, store, board, card)
        title = one_line(f"Revert {card.identifier}: {card.title}", 300)
        what = f"Undo what {card.identifier} landed, which is `git diff {work.start} {work.tip}`. Keep all later work."
        draft, meta = (
            Draft(title, f"{what}\n\n{why}".strip(), accept="human"),
            {META_REVERTS: card.id, META_WHY: one_line(why, 2000)},
        )
        key = f"revert|{card.id}|{work.tip}"
        if by_agent:
            return await create_card(
                board, card.project, config.board.agent, draft, key=key, awaits_links=False, meta=meta
            )
        undoing = await _commit(config, job, work, f"{one_line(title, 72)}\n\n{why}".strip())
        meta[META_MARK] = new_mark(config.state.loop_id())
        new = await create_card(board, card.project, REVERTER.name, draft, key=key, awaits_links=False, meta=meta)
        try:
            new = await _deliver(config, store, board, new, job, undoing)
        except MeerkatError:
            with suppress(MeerkatError):
                await change_card(board, new.id, board.cancel)
            raise
    control.wake(config.state)
    return new


async def _landed_work(config: Config, store: Store, board: BoardClient, card: Card) -> tuple[JobRecord, Delivery]:
    name, stored = card.identifier, store.jobs.get(card.id)
    job = stored and await as_it_stands(config, stored)
    if job and isinstance(job.state, Closed) and job.state.ending == Ending.REVERTED:
        raise MeerkatError(f"{name}: {job.state.reason}")
    if not (job and job.has_landed and card.status == Status.DONE):
        raise MeerkatError(
            f"{name} has not landed from this machine, so there is nothing to revert. See: meerkat show {name}"
        )
    work, root = job.accepted, job.spec.checkout.repository
    if not (root and work and work.tip and work.start != work.tip):
        raise MeerkatError(f"{name} landed no commit, so there is nothing to revert.")
    if not await repository.find_commit(Path(root), work.tip):
        raise MeerkatError(f"The commits of {name} are no longer kept (RETENTION). Use git revert.")
    for other in await board.cards(project_id=card.project, meta=f"{META_REVERTS}={card.id}"):
        if other.reverts == card.id and other.status not in FINISHED_STATUSES:
            raise MeerkatError(
                f"{other.identifier} already reverts {name}. Accept or cancel that card, or retry it with an agent."
            )
    return job, work


async def _commit(config: Config, job: JobRecord, work: Delivery, message: str) -> Delivery:
    """The commit that undoes the work on today's target. No branch has it yet."""
    root, name, project = Path(str(job.spec.checkout.repository)), job.identifier, project_of(config, job)
    target = await (
        fetch_base(config, project) if project and project.follows_remote else merge_target(config, job, root)
    )
    try:
        async with temporary(Worktree(root, f"{str(work.tip)[:12]}.revert"), target) as scratch:
            tip = await squash(scratch, str(work.tip), str(work.start), message, await repository.identity_env(root))
    except Conflict as conflict:
        remedy = f"meerkat revert {name} --agent"
        raise MeerkatError(
            f"Undoing {name} conflicts with later work in {listed(conflict.paths)}, so nothing was changed. "
            f"To give it to an agent: {remedy}",
            code="REVERT_CONFLICT",
            remedy=remedy,
        ) from None
    if tip == target:
        raise MeerkatError(f"{target_name(config, job)} does not have the changes of {name}, so nothing was changed.")
    return Delivery(target, tip)


async def _deliver(
    config: Config, store: Store, board: BoardClient, card: Card, undone: JobRecord, work: Delivery
) -> Card:
    """Take the card through a worker's steps here, so that it needs no slot, no passing base and no supervisor.

    Its landing runs the checks. A pull request has no landing, so there the supervisor checks it, as a script's work.
    """
    project = await shared_project_of(config, undone)
    root, card = Path(str(undone.spec.checkout.repository)), await board.claim(card, REVERTER)
    worktree = Worktree(root, await worktrees.unused_name(root, card.identifier))
    await worktrees.create(worktree, str(work.tip), env={})
    await kept.keep(root, card.identifier, str(work.tip))
    checkout = replace(undone.spec.checkout, base=work.start, recipe=Recipe())
    spec = spec_for(card, checkout, Agent(SCRIPT_KIND), actor=REVERTER.name, mark=str(card.mark))
    state = WorktreeState(worktree.name, work.start, work.tip, has_work=True)
    job = JobRecord(card.id, Lane.WORKER, spec, worktree=state, claimed_version=card.version)
    job = job.with_work(exit_code=0)
    if project and project.land == "forge":
        script = f"git diff --binary {work.start} {work.tip} | git apply"
        spec = replace(
            spec, card=replace(spec.card, script=script), checkout=replace(checkout, recipe=recipe_of(project))
        )
        job = replace(job, spec=spec).with_work(is_done=True, consent=Consent(board.actor.name, work))
        job = advance(job, Queued(Phase.PREPARE))
    else:
        job = advance(advance(job, Admitted(Phase.CHECK)), WorkDelivered(work))
        await board.deliver(card, messages.delivery(job, socket.gethostname()).content, REVERTER)
        job = advance(job, WorkAccepted(board.actor.name))
    card = await board.update(card.id, {"assignee": config.board.agent})  # who mends it, if it is retried
    with store.change():
        store.jobs.save(job)
    return card
