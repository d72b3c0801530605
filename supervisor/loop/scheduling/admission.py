"""Which cards start now, and why each of the others waits. Pure: the scheduler takes a snapshot, and stores the plan.

A card that is admitted becomes a job, whose steps are in ``jobs/types/``: a worker, a researcher or a reviewer.
"""

from collections.abc import Hashable
from dataclasses import replace

from loopstate.lifecycle.record import JobRecord, JobSpec, ProjectCheckout
from loopstate.lifecycle.states import Failed, Phase, Succeeded
from loopstate.lifecycle.transitions import Admitted, Resumed, advance
from loopstate.lifecycle.waits import EndsBy, MustWait, Wait, WaitCode
from supervisor.foundation.card import META_ASKED, Card
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Status
from supervisor.loop.board_sync.ownership import is_marked_elsewhere
from supervisor.loop.host import sandboxing
from supervisor.loop.host.locks import TAKEN
from supervisor.loop.jobs.retries import LONGEST_PAUSE
from supervisor.loop.jobs.types import base_check, researcher, reviewer, type_of, worker
from supervisor.loop.jobs.worker_prompt import summaries_of
from supervisor.loop.scheduling.assignment import assign
from supervisor.loop.scheduling.capacity import Capacity
from supervisor.loop.scheduling.new_job import spec_for
from supervisor.loop.scheduling.snapshot import Plan, Snapshot


def plan(snapshot: Snapshot) -> Plan:
    result, capacity = Plan(), Capacity(snapshot)
    busy = {job.id for job in snapshot.active} | set(snapshot.unsent)
    # Work that was begun goes first: it is already claimed, and partly paid for.
    for job in (job for job in snapshot.active if not job.is_running and job.id not in snapshot.revoked):
        try:
            if job.wait and _is_pausing(job.wait, snapshot.now) and job.wait.ends_by != EndsBy.USER:
                result.wake_at(job.wait.until)
            else:
                result.starts.append(_resume(snapshot, job, capacity))
        except MustWait as stop:
            _note_wait(result, job.id, stop.wait, is_alone=True)
    turned_away: dict[Hashable, Wait] = {}  # alike cards fare alike, so each sort is weighed only once
    for card in (card for card in snapshot.cards if card.id not in busy):
        sort = (card.likeness, snapshot.awaited_by(card)) if snapshot.is_ordinary(card) else None
        try:
            if sort in turned_away:
                result.waits[card.id] = turned_away[sort]
            else:
                result.starts.append(_admit(snapshot, card, capacity, result))
        except MustWait as stop:
            _note_wait(result, card.id, stop.wait, is_alone=sort is None)
            turned_away |= {sort: stop.wait} if sort else {}
    return result


def _admit(snapshot: Snapshot, card: Card, capacity: Capacity, result: Plan) -> JobRecord:
    """The card's new job, with a slot reserved for it. Raises ``MustWait`` at the first thing that is in its way."""
    _check_is_for_us(snapshot, card)
    checkout, previous = snapshot.checkouts[card.project], snapshot.find_job(card.id)
    if isinstance(checkout, Wait):
        raise MustWait(checkout)
    projects, checkout = checkout, sandboxing.for_card(checkout, card)
    if previous and previous.is_active:  # `doctor` looks without the lock, so the supervisor may just have admitted it
        raise MustWait(Wait.of(WaitCode.QUEUED, "It is starting."))
    if previous and snapshot.is_taken(card.id):
        raise MustWait(TAKEN)
    _check_pause_is_over(previous, snapshot.now)
    reviewed = reviewer.job_under_review(card, snapshot.find_job) if card.type == "review" else None
    assignment = assign(snapshot, card, previous, reviewed)
    agent = assignment.agent(card, capacity.first_open(card.project, assignment.kinds), snapshot.shims)
    spec = spec_for(card, checkout, agent, actor=assignment.name, mark=snapshot.mark)
    if reviewed:
        job = reviewer.new_job(card.id, spec, previous, reviewed)
    else:
        if fault := snapshot.fetch_faults.get(checkout.fetched_as or ""):
            raise MustWait(fault)
        spec = _stack_on_predecessors(snapshot, card, spec)
        # A card that starts from checked commits never meets the base, and one of those commits may be its fix.
        if spec.needs_base and not card.research:
            base = _checked_base(snapshot, card, checkout, capacity, result)
            spec = replace(spec, checkout=replace(spec.checkout, base=base))
        before = filter(None, (snapshot.find_job(each.id) for each in snapshot.predecessors[card.id]))
        if any(each.spec.checkout.own_sandbox != "off" for each in before):
            spec = replace(spec, checkout=sandboxing.on_agents_work(spec.checkout, projects))
        job = (researcher if card.research else worker).new_job(card.id, spec, previous)
    job = advance(job, Admitted(Phase.CLAIM))
    capacity.reserve(job, is_new=True)
    if not reviewed:
        _check_is_fetched(snapshot, card, checkout, result)  # last, so that only a card that would start costs a fetch
    return job


def _check_is_fetched(snapshot: Snapshot, card: Card, checkout: ProjectCheckout, result: Plan) -> None:
    if checkout.fetched_as and not snapshot.is_fetched(checkout.fetched_as):
        result.fetches.add(checkout.fetched_as)
        raise MustWait(Wait.of(WaitCode.FETCH, "Its base is being fetched.", subject=snapshot.awaited_by(card)))


def _resume(snapshot: Snapshot, job: JobRecord, capacity: Capacity) -> JobRecord:
    if job.step == Phase.INHERIT:
        reason = "It is being taken over from TaskPanel's loop."
        raise MustWait(job.wait or Wait.of(WaitCode.TAKEOVER, reason))
    if job.wait and job.wait.code == WaitCode.INTERNAL_ERROR and job.wait.until is None:
        raise MustWait(job.wait)
    if snapshot.is_taken(job.id):
        raise MustWait(TAKEN)
    _check_pause_is_over(job, snapshot.now)
    agent = job.spec.agent
    has_begun = job.conversation.has_read_card or job.work.summary or snapshot.spent_on(job.id).tokens
    # A job whose agent is held may go to another agent, unless the first has begun on it or was chosen for it.
    if type_of(job).agent_ahead(job) and not (agent.is_pinned or has_begun):
        kind = capacity.first_open(job.project, [agent.kind, *snapshot.installed_kinds])
        if kind != agent.kind:
            job = replace(job, spec=replace(job.spec, agent=replace(agent, kind=kind))).with_conversation(id=None)
    capacity.reserve(job, is_new=False)
    return advance(job, Resumed())


def _check_is_for_us(snapshot: Snapshot, card: Card) -> None:
    if card.type not in ("task", "review"):
        raise MustWait(Wait.of(WaitCode.ELSEWHERE, f"Meerkat does not run {card.type} cards."))
    if not snapshot.settings.continue_:
        remedy = "meerkat config set CONTINUE yes"
        raise MustWait(
            Wait.of(WaitCode.SWITCHED_OFF, f"CONTINUE is off, so no card starts. Run: {remedy}", remedy=remedy)
        )
    if card.outsider:
        raise MustWait(outsider_wait(card))
    if (card.script or card.verify) and not snapshot.trusts_commands:
        reason = (
            "It carries a shell command (meta.run or meta.verify) from a board that is not our embedded one. "
            "If you trust everyone who can write there: meerkat config set ALLOW_BOARD_COMMANDS yes"
        )
        raise MustWait(Wait.of(WaitCode.UNTRUSTED_COMMAND, reason))
    has_branch = card.status == Status.TODO and (card.round > 1 or card.meta.get(META_ASKED) == card.mark)
    if has_branch and is_marked_elsewhere(card, snapshot.loop_id):
        reason = (
            "Its branch is with the supervisor that had it before, so that one does the rework. "
            f"To start it afresh here: meerkat retry {card.identifier}"
        )
        raise MustWait(Wait.of(WaitCode.BRANCH_ELSEWHERE, reason))


def outsider_wait(card: Card) -> Wait:
    reason = (
        f"Its issue is by {one_line(str(card.outsider))}, who cannot write to the repository. "
        f"Read it with `meerkat show {card.identifier}`. If an agent may follow it: meerkat allow {card.identifier}"
    )
    return Wait.of(WaitCode.OUTSIDER, reason)


def _stack_on_predecessors(snapshot: Snapshot, card: Card, spec: JobSpec) -> JobSpec:
    """A card builds on its predecessors' checked commits, so it need not wait until they are merged."""
    commits, jobs = [], []
    for before in snapshot.predecessors[card.id]:
        job = snapshot.find_job(before.id)
        if wait := _predecessor_wait(before, job):
            raise MustWait(wait)
        jobs += [job] if job else []
        if job and (commit := job.checked_commit(before.round, spec.checkout.repository)):
            commits.append(commit)
    needs_base = not commits or len(commits) < len(snapshot.predecessors[card.id])
    return replace(spec, predecessors=tuple(commits), predecessor_summaries=summaries_of(jobs), needs_base=needs_base)


def _predecessor_wait(before: Card, job: JobRecord | None) -> Wait | None:
    after, show = f"It comes after {before.identifier}", f"meerkat show {before.identifier}"
    if before.awaits_pick and before.status != Status.DONE:
        reason = f"{after} or one of its rivals, whichever is accepted."
        is_stuck = before.status not in (Status.TODO, Status.IN_PROGRESS)
        return (
            Wait.of(WaitCode.PREDECESSOR_STUCK, reason, remedy=show)
            if is_stuck
            else Wait.of(WaitCode.PREDECESSOR, reason)
        )
    if before.status == Status.CANCELED:
        reason = f"{after}, which was cancelled. Retry that card, or cancel this one."
        return Wait.of(WaitCode.PREDECESSOR_STUCK, reason, remedy=f"meerkat retry {before.identifier}")
    if before.status not in DELIVERED_STATUSES:
        reason = f"{after}, which is {before.status.replace('_', ' ')}."
        is_under_way = before.status in (Status.TODO, Status.IN_PROGRESS)
        return (
            Wait.of(WaitCode.PREDECESSOR, reason)
            if is_under_way
            else Wait.of(WaitCode.PREDECESSOR_STUCK, reason, remedy=show)
        )
    if before.status == Status.IN_REVIEW and not (job and job.delivery and job.spec.claim.round == before.round):
        reason = f"{after}, whose branch was not made here. It starts once that is done."
        return Wait.of(WaitCode.PREDECESSOR_STUCK, reason, remedy=show)
    return None


def _checked_base(
    snapshot: Snapshot, card: Card, checkout: ProjectCheckout, capacity: Capacity, result: Plan
) -> str | None:
    """The commit that the card starts from, once that has passed the base check. Starts the check if one is needed."""
    checkout = base_check.without_checks(checkout) if card.verify else checkout
    if (check_id := base_check.check_id(checkout)) is None:
        return checkout.base
    if (
        passed := snapshot.find_job(base_check.landings_pass_id(check_id))
    ) and passed.spec.checkout.base == checkout.base:
        return checkout.base
    check = next((job for job in result.starts if job.id == check_id), None) or snapshot.find_job(check_id)
    checked = check.spec.checkout.base if check else None
    # If the base has moved on while the card waited for this very check, the card starts from the checked commit.
    # Otherwise no card would ever start in a project whose base moves more often than its checks take.
    is_for_card = checked == checkout.base or snapshot.awaited_by(card) == f"{check_id}@{checked}"
    if check and is_for_card and isinstance(check.state, Succeeded):
        return checked
    if check and checked == checkout.base and isinstance(check.state, Failed):
        reason = (
            f"Project {card.project} already fails on its base ({(checked or '')[:10]}), so its cards are held. "
            f"Commit a fix there, change the command or --base-ref with `meerkat project set {card.project}`, "
            f"name a variable that it needs in AGENT_ENV, or try again with `meerkat retry {card.identifier}`."
        )
        raise MustWait(Wait.of(WaitCode.BASE_FAILS, reason, detail=check.state.reason))
    if check and check.wait and check.wait.code == WaitCode.SANDBOX:
        raise MustWait(replace(check.wait, until=None))
    # The check starts even where the agent must wait, so that a broken base is known before the night.
    if not (check and check.is_active) and all(job.id != check_id for job in snapshot.active):
        check, checked, is_for_card = (
            base_check.new_job(check_id, checkout, check, snapshot.loop_id),
            checkout.base,
            True,
        )
        capacity.reserve(check, is_new=True)
        _check_is_fetched(snapshot, card, checkout, result)
        result.starts.append(check)
    reason = f"Project {card.project}'s set-up and checks are being tried on its base first."
    raise MustWait(Wait.of(WaitCode.BASE_CHECK, reason, subject=f"{check_id}@{checked}" if is_for_card else None))


def _check_pause_is_over(job: JobRecord | None, now: float) -> None:
    if job and job.wait and _is_pausing(job.wait, now):
        # A pause gets here only if its cause is for the user to mend, so its end is no time to wake up for.
        raise MustWait(replace(job.wait, until=None))


def _is_pausing(wait: Wait, now: float) -> bool:
    """Whether the wait's time is still ahead. One beyond the longest pause was set before the clock was put back."""
    return 0 < (wait.until or 0) - now <= LONGEST_PAUSE


def _note_wait(result: Plan, key: str, wait: Wait, *, is_alone: bool) -> None:
    result.waits[key] = wait
    result.wake_at(wait.until)
    if is_alone:
        result.waiting_alone.add(key)
