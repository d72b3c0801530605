"""Carries out what ``acceptance`` plans for each delivered card. Every action is safe to repeat."""

from contextlib import suppress

import anyio
import structlog

from loopstate.alerts import Alert
from loopstate.job import Job, Lane, Phase, Return, ReviewState
from supervisor.foundation.card import META_FILED, Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import AUTOMATION, Actor, resolve_actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Json, Status
from supervisor.loop import acceptance, intents
from supervisor.loop.acceptance import Action, Facts
from supervisor.loop.consequences import raise_alert
from supervisor.loop.context import Context
from supervisor.loop.deliveries import (
    changed_in_git,
    gather,
    landing_id,
    landing_order,
    merge_target,
)
from supervisor.loop.staffing import BUILT_IN_REVIEWER
from supervisor.loop.trees import git_variables
from supervisor.loop.trouble import Trouble
from supervisor.loop.verdicts import Verdict, review_report
from supervisor.loop.workplace import worktree_of
from supervisor.workspace.merging import landing

log = structlog.get_logger()

# Not the board's own name, since whoever writes a verdict may not close the card.
CHECKS = Actor("system", "Meerkat checks")
MAX_ACTIONS = 20  # for one card in one go; a real card needs fewer than ten


async def run_workflow(context: Context) -> None:
    trouble = Trouble("the workflow cannot go on")
    while True:
        async with trouble.retrying():
            if context.client and context.has_workflow_ahead:
                await _work_through(context)
                continue
            with anyio.move_on_after(context.config.loop.continue_interval) as timer:
                await context.workflow_bell.wait()
            if timer.cancelled_caught:
                context.changed_deliveries |= await changed_in_git(context)


async def _work_through(context: Context) -> None:
    queue = context.store.queue
    changed, context.changed_deliveries = context.changed_deliveries, set()
    is_sweep, context.sweep_deliveries, context.is_in_workflow = context.sweep_deliveries, False, True
    try:
        # A review's or a landing's news is news of its card, and a card's is news for those that come after it.
        jobs = [job for job_id in changed if (job := queue.job(job_id)) and not job.is_active]
        cards = [job.card_id for job in (*jobs, *(queue.delivered() if is_sweep else ()))]
        news = changed.union(cards)
        cards += [card_id for card_id, before in context.lands_after.items() if before & news]
        for card_id in dict.fromkeys(cards):
            await advance(context, card_id)
    except BaseException:
        context.sweep_deliveries = True
        raise
    finally:
        context.is_in_workflow = False
        context.tick_bell.ring()


async def advance(context: Context, card_id: str) -> None:
    for _ in range(MAX_ACTIONS):
        job = context.store.queue.job(card_id)
        context.lands_after.pop(card_id, None)
        if job is None or not job.is_delivered or context.store.outbox.has(card_id):
            return
        facts = await gather(context, job)
        if facts.unlanded_predecessors:
            context.lands_after[card_id] = {each.id for each in facts.unlanded_predecessors}
        action = acceptance.next_action(facts, context.config.loop)
        # While we looked, a user may have accepted or rejected it.
        if context.store.queue.job(card_id) != job:
            continue
        try:
            if action is None or not await _carry_out(context, facts, action):
                return
        except BoardError as error:
            if error.code != "VERSION_CONFLICT":
                _note(context, job, {"reason": error.render()})
                return
        finally:
            if action:
                context.reread(card_id)


async def _carry_out(context: Context, facts: Facts, action: Action) -> bool:
    """Return whether there may be more to do now."""
    board, job, card = context.board, facts.job, facts.card
    match action:
        case acceptance.Note(fields):
            _note(context, job, fields)
        case acceptance.Move(moved, to):
            await (board.cancel(moved) if to == Status.CANCELED else board.move(moved, to))
            context.reread(moved.id)
        case acceptance.StopLanding():
            with context.store.change():
                context.store.queue.revoke(landing_id(job.id), "The card is no longer to be landed.")
            return False
        case acceptance.Land() if card:
            await _queue_landing(context, job, card)
            return False
        case acceptance.Retire():
            await _retire(context, job)
        case acceptance.AskForReview() if card:
            reviewer = context.roles.reviewer()
            review = await _create_review(board, card, reviewer.agent if reviewer else BUILT_IN_REVIEWER)
            context.reread(review.id)
        case acceptance.SendBack() if card:
            await send_back(board, card, job.sent_back or "", job.returned_for, AUTOMATION)
        case acceptance.FileApproval() if card:
            await _file_approval(context, facts, card)
        case acceptance.Accept() if card:
            await board.move(card, Status.DONE, _human(context, job, card) or AUTOMATION)
    return True


def _note(context: Context, job: Job, fields: Json) -> None:
    card = job.order.identifier
    with context.store.change():
        if fields.get("is_closed"):
            _forget_waits_behind(context, job)
        noted = context.store.queue.amend(job, **fields)
        if noted and (news := _news(noted, fields)):
            key = f"workflow:{job.id}:{job.order.mark}:{sorted(fields)}"
            raise_alert(context, Alert(key, "blocked", f"{card}: {news}", card))
    if fields.get("sent_back"):
        log.info("sent back", card=card, cause=str(fields["sent_back"]).partition("\n")[0].rstrip(":"))


def _forget_waits_behind(context: Context, closed: Job) -> None:
    """Until they are looked at again, whoever follows those cards would take the old reason for the last word."""
    queue = context.store.queue
    for card_id, before in context.lands_after.items():
        if closed.id in before and (job := queue.job(card_id)) and job.is_delivered and job.reason:
            queue.amend(job, reason=None)
            context.reconsider(card_id)


def _news(job: Job, fields: Json) -> str | None:
    if fields.get("review") == ReviewState.NO_VERDICT:
        return "Its review gave no verdict. Accept or reject it yourself."
    if fields.get("returned_for") == Return.BLOCK:
        return f"It is blocked. {job.sent_back}"
    return job.reason if fields.get("is_closed") and fields.get("reason") else None


def returned_key(card: Card, purpose: Return) -> str:
    return f"{intents.FOR_PEOPLE if purpose == Return.RESTACK else 'meerkat'}:returned:r{card.round}"


async def send_back(board: BoardClient, card: Card, why: str, purpose: Return, actor: Actor) -> None:
    """The comment is how the reason reaches the worker, on whichever machine that is."""
    await board.comment_once(card.id, why, returned_key(card, purpose), kind="change", actor=actor)
    if purpose == Return.BLOCK:
        await board.move(card, Status.BLOCKED, actor, blocked_reason="defect")
    else:
        await board.move(await board.move(card, Status.IN_PROGRESS, actor), Status.TODO, actor)


async def _create_review(board: BoardClient, card: Card, reviewer: str, author: Actor | None = None) -> Card:
    """Its key makes a repeat return the same card."""
    fields = {
        "project_id": card.project,
        "title": f"Review {card.identifier}: {card.title}",
        "priority": card.priority,
        "assignee": reviewer,
        "assignee_kind": author and author.kind,
        "force_create": True,
        "review_of": card.id,
        "review_round": card.round,
        "acceptance_mode": "off",
        "labels": ["review"],
        "idem": f"loop-review|{card.identifier}|r{card.round}{'|filed' * bool(author)}",
        "meta": {"flow": "B", **({META_FILED: "yes"} if author else {})},
    }
    try:
        return await board.create({**fields, "kind": "review"})
    except BoardError as error:
        if error.code != "VALIDATION_FAILED":
            raise
        return await board.create(fields)  # earlier boards have no such kind


def _human(context: Context, job: Job, card: Card) -> Actor | None:
    """Whoever accepted the card. One in `human` mode that has landed without that was merged by this machine's user."""
    if job.accepted_by or card.acceptance_mode == "human":
        user = resolve_actor(
            {**context.config.environ, "TASKCTL_ACTOR_KIND": ""}, human=context.config.board.human, agent=""
        )
        return Actor("human", job.accepted_by or user.name)
    return None


async def _file_approval(context: Context, facts: Facts, card: Card) -> None:
    board, job = context.board, facts.job
    author = _human(context, job, card) or CHECKS
    review = await _create_review(board, card, author.name, author)
    if review.status == Status.TODO:
        review = await board.claim(review, author)
    how = "Its branch was found merged."
    if facts.landing and not job.accepted_by:
        how = "No agent reviews this card. It was accepted on its checks."
    elif job.accepted_by:
        how = f"Accepted by {author.name}."
    await board.deliver(review, review_report(Verdict.APPROVE, how, card.criteria, intents.evidence_of(job)), author)


async def _queue_landing(context: Context, job: Job, card: Card) -> None:
    order = await landing_order(context.config, job, card)
    with context.store.change():
        if context.store.queue.amend(job, reason=None):
            context.store.queue.save(Job(landing_id(job.id), Lane.LANDING, order, Phase.PREPARE, is_parked=True))


async def _retire(context: Context, job: Job) -> None:
    if (worktree := worktree_of(job)) and worktree.root.is_dir():
        async with context.tree_lock:
            with suppress(MeerkatError):  # the collector tries again
                target = await merge_target(context.config, job, worktree.root)
                env = await git_variables(context, job) if worktree.path.is_dir() else {}
                if not job.holds_only_ignored_work:
                    await landing.retire(worktree, target, env=env)
    _note(context, job, {"is_closed": True, "reason": None})
    context.merges_seen.pop(job.id, None)
    context.changed_deliveries.add(job.id)
    log.info("done", card=job.order.identifier)
