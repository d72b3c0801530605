"""A human's decisions: accepting a card, rejecting it, and answering its question."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Closed, Delivered, Delivery, Ending, Return, Returned, Reviewing, Waiting
from loopstate.lifecycle.transitions import Restarted, WorkAccepted, WorkReturned, advance
from loopstate.pull_requests import PullState
from loopstate.store import Store
from supervisor.foundation.card import META_OUTSIDER, Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError, MeerkatError, UsageError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.loop import control
from supervisor.loop.acceptance.board_actions import returned_key, send_back
from supervisor.loop.acceptance.epics import close_epic
from supervisor.loop.acceptance.merged_work import as_it_stands
from supervisor.loop.acceptance.rivals import rivals_of
from supervisor.loop.host.branches import repair_worktree, shown_range
from supervisor.loop.host.locks import holding
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_target, target_name
from supervisor.loop.jobs import inspecting
from supervisor.loop.jobs.target_watch import was_merged
from supervisor.loop.jobs.types.landing import may_have_landed
from supervisor.operations.card_state import can_accept
from supervisor.operations.connection import change_card, find_card
from supervisor.operations.noting import send_note, with_files
from supervisor.workspace import history, kept, repository
from supervisor.workspace.git import WorkspaceError, listed


@asynccontextmanager
async def deciding_on(config: Config, board: BoardClient, ref: str) -> AsyncIterator[Card]:
    """Yield the card as it is now. Meanwhile no other decision is made about it, and its landing moves no branch."""
    card = await find_card(board, ref)
    config.state.create()
    async with holding(config.state.decision_lock(card.id)):
        yield await find_card(board, card.id)


async def refuse_if_landed(store: Store, card: Card, verb: str) -> None:
    """Call it inside ``deciding_on``."""
    job = store.jobs.get(card.id)
    if job and job.is_delivered and job.spec.claim.mark == (card.mark or "") and await _is_too_late(store, job):
        raise MeerkatError(
            f"{card.identifier} has already landed, or is doing so at this moment, so it cannot be {verb}. "
            f"See it with: meerkat show {card.identifier}"
        )


async def _is_too_late(store: Store, job: JobRecord) -> bool:
    landing = store.jobs.landing_of(job) if job.is_accepted else None
    if (pull := store.pull_requests.get(job.id)) and pull.has_just_ended and pull.state == PullState.MERGED:
        return True
    return job.has_landed or (landing is not None and await may_have_landed(landing))


def _check_in_review(card: Card, verb: str) -> None:
    if card.type == "review":
        raise MeerkatError(f"{card.identifier} is a review. Name the card that it reviews.")
    if card.status != Status.IN_REVIEW:
        raise MeerkatError(
            f"{card.identifier} is {card.status}. Only a card that is in_review can be {verb}. "
            f"See what it waits for with: meerkat show {card.identifier}"
        )


def _delivery_of(store: Store, card: Card) -> JobRecord | None:
    """The job that delivered the card's present round here."""
    job = store.jobs.get(card.id)
    return job if job and job.is_delivered and job.spec.claim.round == card.round else None


async def accept_card(
    config: Config,
    store: Store,
    board: BoardClient,
    ref: str,
    *,
    at: str | None = None,
    anyway: bool = False,
    wakes: bool = True,
) -> Card:
    """Record that the branch is accepted as it now stands. The supervisor merges, checks and closes the card.

    With ``at``, refuse unless the branch stands at that commit. Only with ``anyway`` may its commits hold one of the
    user's own secrets. Whoever accepts several cards wakes the supervisor after the last, so that they land together.
    """
    if board.actor.kind != "human":
        raise MeerkatError(f"Only a human accepts a card, and TASKCTL_ACTOR_KIND says that this is {board.actor.kind}.")
    async with deciding_on(config, board, ref) as card, _picking(config, store, board, card):
        if card.type == "epic" and at is None:
            card = await close_epic(board, card, board.actor)
        while not await _try_to_accept(config, store, card, board.actor.name, at, anyway):
            card = await find_card(board, card.id)  # the supervisor changed the job while we looked at its branch
    if wakes:
        control.wake(config.state)
    return card


@asynccontextmanager
async def _picking(config: Config, store: Store, board: BoardClient, card: Card) -> AsyncIterator[None]:
    """Of several rivals only one is accepted, also when two are at the same moment."""
    async with holding(config.state.decision_lock(f"rivals:{card.rivals}")) if card.awaits_pick else nullcontext():
        for other in await rivals_of(board, card) if card.awaits_pick else ():
            job = store.jobs.get(other.id)
            is_pick = (job and (job.is_accepted or job.has_landed)) or not (
                other.awaits_pick or other.status == Status.DONE
            )
            if other.id != card.id and other.status != Status.CANCELED and is_pick:
                raise MeerkatError(
                    f"{card.identifier} was not accepted, since its rival {other.identifier} already is."
                )
        yield


async def _try_to_accept(config: Config, store: Store, card: Card, name: str, at: str | None, anyway: bool) -> bool:
    stored = store.jobs.get(card.id)
    job = stored and await as_it_stands(config, stored)
    if job and isinstance(job.state, Closed) and job.state.ending == Ending.REVERTED:
        raise MeerkatError(f"{card.identifier}: {job.state.reason}")
    is_possible = job is not None and can_accept(card, job)
    if not is_possible and card.status != Status.DONE:
        _check_in_review(card, "accepted")
        if not (job and job.delivery and (job.has_landed or isinstance(job.state, Returned))):
            raise MeerkatError(
                f"{card.identifier} has no checked work here. Accept it on the machine that its report names, "
                "or wait until its checks have ended."
            )
    shown = await shown_range(config, job) if job else None
    if at is not None:
        await _check_is_at(card, job, shown, at)
    if not (job and is_possible) or await _is_too_late(store, job):
        return True  # it has landed or gone back, which the caller then reports
    if (worktree := worktree_of(job)) and shown and shown.tip and worktree.root.is_dir():
        if stored and stored.spec != job.spec:
            await repair_worktree(job)
        if not anyway:
            with suppress(WorkspaceError):  # the landing looks again, and then says what is wrong
                await inspecting.refuse_own_secrets(config, job, shown)
        if shown != job.accepted:
            job = await inspecting.inspect_moved_branch(config, job, shown)
        if card.status == Status.DONE:
            await kept.bring_back_branch(worktree, shown.tip)
    if card.status == Status.BLOCKED:
        job = job.in_round(card.round, card.criteria)
    job = advance(job, WorkAccepted(name, None if shown == job.delivery else shown, anyway))
    with store.change():
        if not store.jobs.save(job):
            return False
        _restart_landing(store, job)
    return True


def _restart_landing(store: Store, job: JobRecord) -> None:
    """End the wait of the card's landing, and of the batch that the card is in."""
    if (landing := store.jobs.landing_of(job)) and isinstance(landing.state, Waiting) and landing.work.batch:
        store.jobs.save(advance(landing.with_work(batch=()), Restarted()))
    if (landing := store.jobs.get(job.landing_id or "")) and isinstance(landing.state, Waiting):
        spec = replace(landing.spec, landing=replace(landing.spec.landing, accepted_by=job.accepted_by))
        store.jobs.save(advance(replace(landing, spec=spec), Restarted()))


async def _check_is_at(card: Card, job: JobRecord | None, shown: Delivery | None, at: str) -> None:
    name, worktree = card.identifier, job and worktree_of(job)
    if not (worktree and shown and shown.tip):
        raise UsageError(f"{name} has no branch here, so it has no commit to name. Leave out --at.")
    if (commit := await repository.find_commit(worktree.root, at)) is None:
        raise UsageError(
            f"{at!r} names no commit in {worktree.root}, or more than one. See the card's with: meerkat show {name}"
        )
    if commit != shown.tip:
        gained = await history.commits(worktree.root, shown.tip, commit)
        lost = await history.commits(worktree.root, commit, shown.tip)
        ways = (("has gained", gained), ("lacks", lost))
        how = ", and ".join(f"{verb} {listed([*map(str, commits)], 5)}" for verb, commits in ways if commits)
        raise MeerkatError(
            f"{name} was not accepted, since its branch has changed. It is at {shown.tip[:10]}, not {commit[:10]}: "
            f"it {how}. Look again with: meerkat diff {name}",
            code="BRANCH_MOVED",
            remedy=f"meerkat diff {name}",
        )


async def reject_card(
    config: Config, store: Store, board: BoardClient, ref: str, why: str, files: Sequence[Path] = ()
) -> Card:
    """The card goes back to its agent's conversation, with these words."""
    if not why.strip():
        raise UsageError("The reason is empty. Say what must change; the agent gets those words.")

    async def reject(now: Card) -> Card:
        if now.status == Status.IN_REVIEW and now.round == card.round:
            await send_back(board, now, why, Return.REWORK, board.actor)
        elif now.status == Status.IN_PROGRESS and (now.round, now.mark) == (card.round + 1, card.mark):
            await board.move(now, Status.TODO)
        return now

    async with deciding_on(config, board, ref) as card:
        await refuse_if_landed(store, card, "rejected")
        _check_in_review(card, "rejected")
        await _refuse_if_merged_by_hand(config, store, _delivery_of(store, card))
        why = await with_files(config, board, card, why, files)
        # The comment first, so that it is in the human's name. From the record on, the supervisor finishes the rest.
        await board.comment_once(card.id, why, returned_key(card, Return.REWORK), kind="change")
        with store.change():
            if (job := _delivery_of(store, card)) and job.has_landed:
                raise MeerkatError(f"{card.identifier} has just been found merged, so it cannot be rejected.")
            if job:
                store.jobs.save(advance(job, WorkReturned(why, Return.REWORK)))
        await change_card(board, card.id, reject)
    control.wake(config.state)
    return card


async def _refuse_if_merged_by_hand(config: Config, store: Store, job: JobRecord | None) -> None:
    """The supervisor may not have noticed the merge yet. A rejection would leave the work where it is."""
    if not (job and job.delivery and isinstance(job.state, Delivered | Reviewing) and (worktree := worktree_of(job))):
        return
    with suppress(ConfigError, WorkspaceError):
        if await was_merged(store.jobs, worktree.root, job.delivery, await merge_target(config, job, worktree.root)):
            raise MeerkatError(
                f"{job.identifier} has been merged into {target_name(config, job)}, so it cannot be rejected. "
                "Undo that merge first, or add a new card for the change."
            )


async def allow_card(_config: Config, _store: Store, board: BoardClient, ref: str) -> Card:
    """Let a card start whose text an outsider wrote."""
    if board.actor.kind != "human":
        raise MeerkatError(f"Only a human allows a card, and TASKCTL_ACTOR_KIND says that this is {board.actor.kind}.")

    async def allow(card: Card) -> Card:
        if not card.outsider:
            raise MeerkatError(f"{card.identifier} does not wait to be allowed. See it with: meerkat show {ref}")
        return await board.update(card.id, {"meta": {META_OUTSIDER: ""}, "if_version": card.version})

    return await change_card(board, ref, allow)


async def answer_card(board: BoardClient, ref: str, text: str) -> Card:
    card = await find_card(board, ref)
    if not text.strip():
        raise UsageError("The answer is empty. Say what the agent should do.")
    if card.status not in (Status.AWAITING, Status.IN_PROGRESS, Status.BLOCKED):
        raise MeerkatError(
            f"{card.identifier} is {card.status}, and has asked nothing. See it with: meerkat show {ref}"
        )
    # An agent that has asked on the board is waiting there for the answer. Any other running one needs another turn.
    is_asking = [each.get("kind") for each in (await board.comments(card.id))[-1:]] == ["question"]
    if card.status == Status.IN_PROGRESS and not is_asking:
        if card.script:
            raise MeerkatError(f"{card.identifier} runs a script, which has asked nothing.")
        await send_note(board, card, text, kind="decision")
    else:
        await board.comment(card.id, text, kind="decision")

    async def resume(now: Card) -> Card:
        # The board does this by itself for a human's comment on a card that is awaiting.
        return await board.move(now, Status.TODO) if now.status in (Status.AWAITING, Status.BLOCKED) else now

    return await change_card(board, card.id, resume)
