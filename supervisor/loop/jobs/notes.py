"""What people have said or attached since an agent's last turn.

Any comment reaches the next turn. A note also brings one about: the card's ``meta`` has the time of the last.
"""

from contextlib import suppress

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.transitions import NoteArrived
from supervisor.agents.registry import format_of
from supervisor.foundation import attachments
from supervisor.foundation.card import Card
from supervisor.foundation.transport.errors import BoardError, BoardUnavailable
from supervisor.loop.host.paths import folder_to_write_in
from supervisor.loop.jobs.job_type import Decision, Tools
from supervisor.loop.jobs.questions import feedback_in, with_news


def has_unread_note(job: JobRecord, card: Card | None) -> bool:
    return card is not None and not job.spec.card.script and card.noted_at > job.conversation.comments_read_until


async def _card(tools: Tools, card_id: str) -> Card | None:
    """Work goes on while the board is away. A note that is missed then sends the delivery back."""
    with suppress(BoardError, BoardUnavailable):
        return await tools.connection.board.card(card_id)
    return None


async def another_turn(tools: Tools, job: JobRecord) -> Decision | None:
    if job.spec.card.script or not has_unread_note(job, await _card(tools, job.id)):
        return None
    return Decision(job.with_work(is_done=False), NoteArrived())


async def with_comments(tools: Tools, job: JobRecord) -> JobRecord:
    last = [run for run in tools.runtime.store.ledger.runs_of(job.id) if run.is_agent][-1:]
    if last and last[0].stream_format not in (None, format_of(tools.config, job.spec.agent.kind)):
        job = job.with_conversation(id=None, has_read_card=False)  # AGENT_PROTOCOL has changed
    with suppress(BoardError, BoardUnavailable):
        card = await tools.connection.board.card(job.id)
        job = with_news(job, comments := await tools.connection.board.comments(job.id))
        # Whatever has become of the note's comment, it must not bring about turns for ever.
        read_until = max(job.conversation.comments_read_until, card.noted_at if card else "")
        job = job.with_conversation(comments_read_until=read_until, history=feedback_in(comments))
    return await with_attachments(tools, job)


async def with_attachments(tools: Tools, job: JobRecord) -> JobRecord:
    card = await _card(tools, job.card_id)
    entries = card.attachments if card else job.conversation.attachments
    placed = attachments.place(tools.config.state, folder_to_write_in(job), job.identifier, entries)
    return job.with_conversation(attachments=tuple(placed))
