"""Taking a card: write its brief, mark it as this loop's, and claim it at the version that the mark made.

It is safe to repeat after a crash or a lost answer, since the mark tells our claim from any other of the same name.
"""

from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import Claim, JobRecord
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.transitions import Revoked, StepDone
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.brief import task_first, write_brief
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Status
from supervisor.loop.board_sync.ownership import why_not_ours
from supervisor.loop.jobs import retries
from supervisor.loop.jobs.job_type import Decision, Tools
from supervisor.loop.jobs.questions import with_news

OUTAGE_PAUSE = 1.0
REFUSAL_PAUSE = 30.0
_LOST_RACE = ("VERSION_CONFLICT", "CLAIM_LOST", "EXECUTION_ACTIVE", "INVALID_TRANSITION")
_CHANGED = "The card changed before it was claimed."


async def claim_card(tools: Tools, job: JobRecord, *, reads_comments: bool = False) -> Decision:
    """With ``reads_comments``, what people have written since the agent's last turn becomes its next message."""
    connection, claim = tools.connection, job.spec.claim
    try:
        card = await _take(connection.board, job, connection.cache.cards.get(job.id))
        informed = with_news(job, await connection.board.comments(job.id)) if reads_comments else job
    except BoardUnavailable as outage:
        return retries.wait(job, WaitCode.BOARD_UNAVAILABLE, outage.message, tools.now + OUTAGE_PAUSE)
    except MeerkatError as error:
        if error.code in _LOST_RACE and not (claim.takes_over and error.code == "EXECUTION_ACTIVE"):
            # An earlier request of ours may have been slow rather than lost, so only the card can tell who won.
            return retries.wait(job, WaitCode.CLAIM_UNCONFIRMED, _CHANGED)
        pause = Wait.of(WaitCode.BOARD_REFUSED, error.render(), until=tools.now + REFUSAL_PAUSE, remedy=error.remedy)
        return Decision(job, Revoked(error.render(), pause))
    finally:
        connection.reread(job.id)
    if card is None or why_not_ours(card, claim):
        return Decision(job, Revoked(_CHANGED))
    return Decision(replace(informed, claimed_version=card.version), StepDone(Phase.PREPARE))


async def _take(board: BoardClient, job: JobRecord, seen: Card | None) -> Card | None:
    claim = job.spec.claim
    actor = Actor(job.spec.agent.kind, claim.actor)
    # The mark names the version, so the board refuses it if what we saw is out of date.
    card = seen if seen and seen.version == claim.card_version else await board.card(job.id)
    if card is None or card.status != (Status.IN_PROGRESS if claim.takes_over else Status.TODO):
        return await _renew(board, card, claim, actor)
    # The job was made from one version of the card. After any change but our own mark, it is admitted afresh.
    if card.version == claim.card_version:
        write_brief(Path(job.spec.checkout.folder), job.identifier, task_first(await board.brief(job.id)))
        card = await board.update(job.id, {"meta": {META_MARK: claim.mark}, "if_version": card.version}, actor)
    elif card.mark != claim.mark or card.version != claim.card_version + 1:
        return await _renew(board, card, claim, actor)
    return await board.claim(card, actor)


async def _renew(board: BoardClient, card: Card | None, claim: Claim, actor: Actor) -> Card | None:
    """Renew a claim that we find already made. It may have gone stale, and another host would take it in mid-run."""
    is_ours = card is not None and not why_not_ours(card, replace(claim, round=card.round))
    if card and is_ours and card.status == Status.IN_PROGRESS:
        return await board.heartbeat(card.id, actor)
    return card
