"""What acceptance writes to the board: review cards, approvals, and cards that go back. Each is safe to repeat."""

import socket

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Return
from supervisor.foundation.card import META_FILED, Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.actor import Actor, resolve_actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Status
from supervisor.loop.board_sync import messages
from supervisor.loop.board_sync.verdicts import Verdict, review_report

# Not the board's own name, since whoever writes a verdict may not close the card.
CHECKS = Actor("system", "Meerkat checks")


def returned_key(card: Card, purpose: Return) -> str:
    return f"{messages.FOR_PEOPLE if purpose == Return.RESTACK else 'meerkat'}:returned:r{card.round}"


async def send_back(board: BoardClient, card: Card, why: str, purpose: Return, actor: Actor) -> None:
    """Comment, and move the card. The comment is how the reason reaches the worker, on whichever machine that is."""
    await board.comment_once(card.id, why, returned_key(card, purpose), kind="change", actor=actor)
    if purpose == Return.BLOCK:
        await board.move(card, Status.BLOCKED, actor, blocked_reason="defect")
    else:
        await board.move(await board.move(card, Status.IN_PROGRESS, actor), Status.TODO, actor)


async def create_review(board: BoardClient, card: Card, reviewer: str, author: Actor | None = None) -> Card:
    """Create the card's review for this round. Its key makes a repeat return the same review."""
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


async def report_again(board: BoardClient, job: JobRecord, card: Card) -> None:
    report = messages.delivery(job, socket.gethostname()).content
    again = (
        "The same work is reported again, so that the card can be closed. "
        "Its agent has not seen any criterion that was added after it began."
    )
    report["conclusion"] += f"\n{again}"
    await board.deliver(card, report, Actor(job.spec.agent.kind, job.spec.claim.actor))


def accepting_human(config: Config, job: JobRecord, card: Card) -> Actor | None:
    """Whoever accepted the card. One in `human` mode that has landed without that was merged by this machine's user."""
    if job.accepted_by or card.acceptance_mode == "human":
        user = resolve_actor({**config.environ, "TASKCTL_ACTOR_KIND": ""}, human=config.board.human, agent="")
        return Actor("human", job.accepted_by or user.name)
    return None


async def file_approval(config: Config, board: BoardClient, job: JobRecord, card: Card) -> None:
    author = accepting_human(config, job, card) or CHECKS
    review = await create_review(board, card, author.name, author)
    if review.status == Status.TODO:
        review = await board.claim(review, author)
    how = "Its branch was found merged."
    if job.accepted_by:
        how = f"Accepted by {author.name}."
    elif job.landing_id:
        how = "No agent reviews this card. It was accepted on its checks."
    await board.deliver(review, review_report(Verdict.APPROVE, how, card.criteria, messages.evidence_of(job)), author)
