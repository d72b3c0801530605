"""Which cards start now, and why each of the others waits. Pure: the tick observes, and then acts on the plan."""

from collections.abc import Hashable
from dataclasses import replace

from loopstate.job import Job, Lane, Order, Phase, Result
from loopstate.queue import Wait
from supervisor.foundation.card import META_ASKED, Card
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Status
from supervisor.loop.gate import Gate
from supervisor.loop.orders import checked_commit, job_for, order_for, review_order
from supervisor.loop.ownership import is_marked_elsewhere
from supervisor.loop.policy import LONGEST_PAUSE
from supervisor.loop.situation import Held, Plan, Situation
from supervisor.loop.staffing import staff_for
from supervisor.loop.trials import ON_TRIAL, trial_needed


def plan(situation: Situation) -> Plan:
    result, gate = Plan(), Gate(situation)
    busy = {job.id for job in situation.active} | set(situation.unsent)
    # Work that was begun goes first: it is already claimed, and partly paid for.
    parked = [job for job in situation.active if job.is_parked and job.id not in situation.revoked]
    queue: list[Job | Card] = [*parked, *(card for card in situation.cards if card.id not in busy)]
    turned_away: dict[Hashable, Wait] = {}
    for waiting in queue:
        likeness = waiting.likeness if isinstance(waiting, Card) and situation.is_ordinary(waiting) else None
        if likeness in turned_away:
            result.waits[waiting.id] = turned_away[likeness]
            continue
        try:
            if isinstance(waiting, Card):
                result.starts.append(_admit(situation, waiting, gate, result, busy))
            elif _is_resting(waiting, situation.now) and waiting.lane == Lane.LANDING:
                raise Held(waiting.reason or "")  # it waits for the user, and not for a time
            elif _is_resting(waiting, situation.now):
                result.wake_at(waiting.not_before)
            else:
                result.starts.append(_resume(situation, waiting, gate))
        except Held as held:
            result.waits[waiting.id] = held.wait
            result.wake_at(held.until)
            if likeness:
                turned_away[likeness] = held.wait
            else:
                result.held_alone.add(waiting.id)
    return result


def _is_resting(job: Job, now: float) -> bool:
    """No pause is longer than this, so a time further off was set before the clock was put back."""
    return 0 < job.not_before - now <= LONGEST_PAUSE


def _resume(situation: Situation, job: Job, gate: Gate) -> Job:
    if job.phase == Phase.INHERIT:
        raise Held(job.reason or "It is being taken over from TaskPanel's loop.")
    order = job.order
    has_begun = job.knows_card or job.summary or (job.lane == Lane.WORKER and situation.spent_on(job.id).tokens)
    if job.agent_ahead and not (order.is_pinned or has_begun):
        kind = gate.first_open(order.project, [order.kind, *situation.installed_kinds])
        if kind != order.kind:
            job = replace(job, order=replace(order, kind=kind), conversation=None)
    gate.let_in(job, is_new=False)
    return replace(job, is_parked=False, not_before=0, reason=None)


def _admit(situation: Situation, card: Card, gate: Gate, result: Plan, busy: set[str]) -> Job:
    _check_is_for_us(situation, card)
    site = situation.sites[card.project]
    if isinstance(site, Wait):
        raise Held(site.reason)
    previous = situation.past_job(card.id)
    if previous and _is_resting(previous, situation.now):
        raise Held(previous.reason or "The board refused the last claim.")
    reviewed = _reviewed(situation, card) if card.type == "review" else None
    staff = staff_for(situation, card, previous, reviewed)
    kind = gate.first_open(card.project, staff.kinds)
    order = order_for(card, site, kind=kind, actor=staff.name, mark=situation.mark)
    if reviewed:
        job = Job(card.id, Lane.REVIEWER, review_order(order, reviewed), Phase.CLAIM)
    else:
        job = job_for(card, _stack(situation, card, order), previous)
    if staff.role:
        instructions, shim = staff.role.instructions(kind, job.lane), situation.shims.get(kind)
        job = replace(job, order=replace(job.order, is_pinned=True, instructions=instructions, shim=shim))
    # A card that starts from checked commits never meets the base, and one of those may be its fix.
    if not reviewed and job.order.needs_base and (trial := trial_needed(situation, card, site)):
        # Tried at once even where the agent must wait, so that a broken base is known before the night.
        if trial.id not in busy:
            gate.let_in(trial, is_new=True)
            result.starts.append(trial)
            busy.add(trial.id)
        raise Held(f"Project {card.project}'s {ON_TRIAL}", is_passing=True)
    gate.let_in(job, is_new=True)
    return job


def _reviewed(situation: Situation, card: Card) -> Job:
    job = situation.past_job(card.review_of or "")
    if not (job and job.is_delivered and job.order.round == card.review_round and job.tree and job.tree.head):
        raise Held(
            "It reviews work that is not here, so it is left to the supervisor that has the branch.", is_passing=True
        )
    return job


def _check_is_for_us(situation: Situation, card: Card) -> None:
    if card.type not in ("task", "review"):
        raise Held(f"Meerkat does not run {card.type} cards.", is_passing=True)
    if not situation.settings.continue_:
        raise Held("CONTINUE is off, so no card starts. Run: meerkat config set CONTINUE yes")
    if (card.script or card.verify) and not situation.trusts_commands:
        raise Held(
            "It carries a shell command (meta.run or meta.verify) from a board that is not our embedded one. "
            "If you trust everyone who can write there: meerkat config set ALLOW_BOARD_COMMANDS yes"
        )
    has_branch = card.status == Status.TODO and (card.round > 1 or card.meta.get(META_ASKED) == card.mark)
    if has_branch and is_marked_elsewhere(card, situation.loop_id):
        raise Held(
            "Its branch is with the supervisor that had it before, so that one does the rework. "
            f"To start it afresh here: meerkat retry {card.identifier}",
            ends_with_retry=True,
        )


def _stack(situation: Situation, card: Card, order: Order) -> Order:
    """A card builds on its predecessors' checked commits, so it need not wait until they are merged."""
    commits = []
    for before in situation.predecessors[card.id]:
        job = situation.past_job(before.id)
        is_checked = job is not None and job.result == Result.PASSED and job.order.round == before.round
        if before.status == Status.CANCELED:
            raise Held(f"It comes after {before.identifier}, which was cancelled. Retry that card, or cancel this one.")
        if before.status not in DELIVERED_STATUSES:
            is_passing = before.status in (Status.TODO, Status.IN_PROGRESS)
            state = before.status.replace("_", " ")
            raise Held(f"It comes after {before.identifier}, which is {state}.", is_passing=is_passing)
        if before.status == Status.IN_REVIEW and not is_checked:
            raise Held(
                f"It comes after {before.identifier}, whose branch was not made here. It starts once that is done."
            )
        if commit := checked_commit(before, job, order.repository):
            commits.append(commit)
    needs_base = not commits or len(commits) < len(situation.predecessors[card.id])
    return replace(order, predecessors=tuple(commits), needs_base=needs_base)
