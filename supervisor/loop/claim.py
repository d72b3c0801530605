"""Taking a card: write its brief, mark it as this loop's, and claim it at the version that the mark made.

It is safe to repeat after a crash or a lost answer, since the mark tells our claim from any other of the same name.
"""

import time
from dataclasses import replace
from pathlib import Path

from loopstate.job import Job, Lane, Phase
from supervisor.foundation.brief import write_brief
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Status
from supervisor.loop import policy
from supervisor.loop.context import Context
from supervisor.loop.ownership import why_not_ours
from supervisor.loop.questions import with_news

OUTAGE_PAUSE = 1.0
REFUSAL_PAUSE = 30.0
_LOST_RACE = ("VERSION_CONFLICT", "CLAIM_LOST", "EXECUTION_ACTIVE", "INVALID_TRANSITION")
_CHANGED = "The card changed before it was claimed."


async def claim(context: Context, job: Job) -> policy.Decision:
    order, heard = job.order, job
    try:
        card = await _take(context.board, job, context.mirror.cards.get(job.id))
        if job.lane == Lane.WORKER and (job.conversation or job.work_exit_code is not None or order.round > 1):
            heard = with_news(job, await context.board.comments(job.id))
    except BoardUnavailable as outage:
        return policy.park(job, outage.message, time.time() + OUTAGE_PAUSE)
    except MeerkatError as error:
        if error.code in _LOST_RACE and not (order.takes_over and error.code == "EXECUTION_ACTIVE"):
            # An earlier request of ours may have been slow rather than lost, so only the card can tell who won.
            return policy.park(job, _CHANGED, time.time())
        return policy.drop(job, error.render(), not_before=time.time() + REFUSAL_PAUSE)
    finally:
        context.reread(job.id)
    if card is None or why_not_ours(card, mark=order.mark, actor=order.actor, round=order.round):
        return policy.drop(job, _CHANGED)
    return policy.Decision(replace(heard, phase=Phase.PREPARE, claim_version=card.version))


async def _take(board: BoardClient, job: Job, seen: Card | None) -> Card | None:
    order = job.order
    actor = Actor(order.kind, order.actor)
    # The mark names the version, so the board refuses it if what we saw is out of date.
    card = seen if seen and seen.version == order.card_version else await board.card(job.id)
    if card is None or card.status != (Status.IN_PROGRESS if order.takes_over else Status.TODO):
        return await _renew(board, card, order.mark, actor)
    # The order was made from one version of the card. After any change but our own mark, it is admitted afresh.
    if card.version == order.card_version:
        write_brief(Path(order.folder), order.identifier, await board.brief(job.id))
        card = await board.update(job.id, {"meta": {META_MARK: order.mark}, "if_version": card.version}, actor)
    elif card.mark != order.mark or card.version != order.card_version + 1:
        return await _renew(board, card, order.mark, actor)
    return await board.claim(card, actor)


async def _renew(board: BoardClient, card: Card | None, mark: str, actor: Actor) -> Card | None:
    """A claim that we find already made may have gone stale since, and another host would take it in mid-run."""
    is_ours = card is not None and not why_not_ours(card, mark=mark, actor=actor.name, round=card.round)
    if card and is_ours and card.status == Status.IN_PROGRESS:
        return await board.heartbeat(card.id, actor)
    return card
