"""Cards that try one task with several agents. A human picks one, and the others make way for it."""

from supervisor.foundation.card import META_PICKED, META_RIVALS, Card
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import FINISHED_STATUSES, Status


async def rivals_of(board: BoardClient, card: Card) -> list[Card]:
    """All that try the card's task, itself too, oldest first."""
    if not card.rivals:
        return []
    found = await board.cards(project_id=card.project, meta=f"{META_RIVALS}={card.rivals}")
    return sorted(
        (each for each in found if each.rivals == card.rivals), key=lambda each: (each.created_at, each.identifier)
    )


async def pick_among(board: BoardClient, card: Card) -> Card | None:
    rivals = await rivals_of(board, card)
    return next((each for each in rivals if not each.awaits_pick and each.status != Status.CANCELED), None)


async def make_way(board: BoardClient, pick: Card) -> None:
    """Whatever comes after a rival now comes after the pick. Safe to repeat, since the pick is marked last."""
    for rival in (each for each in await rivals_of(board, pick) if each.id != pick.id):
        for link in await board.links_to_successors(rival.id):
            successor = await board.card(str(link["target"]))
            if successor and successor.id != pick.id and pick.id not in await board.predecessors(successor.id):
                await board.add_predecessor(successor, pick)
            await board.remove_link(rival.id, link)
        if rival.status not in FINISHED_STATUSES:
            await board.cancel(rival)
        if not rival.awaits_pick:  # an earlier pick, which was cancelled
            await board.update(rival.id, {"meta": {META_PICKED: ""}})
    await board.update(pick.id, {"meta": {META_PICKED: "yes"}})
