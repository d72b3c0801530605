"""Queueing the cards of a plan that was accepted."""

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.card import META_PLANNED, Card
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status


async def queue_plan(board: BoardClient, job: JobRecord, assignee: str) -> tuple[str, ...]:
    """Return the cards' identifiers. Safe to repeat: each is looked for first, and is queued with its links."""
    cards: list[Card] = []
    origin = f"This is a part of the plan {job.identifier}: {job.spec.card.title}"
    for place, planned in enumerate(job.work.plan):
        key = f"{job.id}:{place}"
        found = await board.cards(project_id=job.project, meta=f"{META_PLANNED}={key}")
        fields = {
            "project_id": job.project,
            "title": planned.title,
            "description": f"{planned.body}\n\n{origin}".strip(),
            "priority": planned.priority,
            "acceptance_mode": "human",
            "assignee": assignee,
            "force_create": True,
            "meta": {META_PLANNED: key, **({"acceptance": list(planned.criteria)} if planned.criteria else {})},
            "idem": f"plan|{key}",
            "status": Status.BACKLOG,
        }
        cards.append(
            next((each for each in found if each.meta.get(META_PLANNED) == key), None) or await board.create(fields)
        )
    for card, planned in zip(cards, job.work.plan, strict=True):
        if card.status == Status.BACKLOG:
            linked = await board.predecessors(card.id)
            for before in (cards[place] for place in planned.after if cards[place].id not in linked):
                await board.add_predecessor(card, before)
            await board.move(await board.card(card.id) or card, Status.TODO)
    return tuple(card.identifier for card in cards)
