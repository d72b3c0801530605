"""What each ``after`` names, in the file or on the board, and whether it can be linked."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter

from supervisor.foundation.card import Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.client import BoardClient
from supervisor.operations.cards import find_predecessor
from supervisor.operations.importing.entries import Names, cycles
from supervisor.operations.importing.plan import Planned
from supervisor.operations.importing.rows import Problem, Row, blaming, quoted
from supervisor.operations.projects import Registered

TASKPANEL_MAX_CHAIN = 8


async def resolve_predecessors(
    board: BoardClient | None,
    rows: Sequence[Row],
    projects: dict[int, Registered],
    plan: dict[int, Planned],
    problems: list[Problem],
    in_order: bool = False,
) -> None:
    names, graph, on_board = Names.of(rows), defaultdict[int, list[int]](list), dict[str, Card]()

    async def resolve(index: int, name: str) -> Planned | Card | None:
        here, found = projects.get(index), names.find(name)
        found = [other for other in found if projects.get(other) is here] or found
        if len(found) > 1:
            lines = " and ".join(str(rows[other].line) for other in found[:2])
            raise MeerkatError(f"after names {quoted(name)}, which fits lines {lines}. Give them ids that differ.")
        if found:
            graph[index] += found
            there = projects[found[0]].board_id if found[0] in projects else None
        else:
            on_board[name] = on_board.get(name) or await _board_card(board, name)
            there = on_board[name].project
        if here and there and there != here.board_id:
            raise MeerkatError(
                f"after names {quoted(name)} of project {there}, and this card is in {here.board_id}. "
                "A card builds on the other's commits, so put both in one project or remove the link."
            )
        # A ticked row is not in the plan: it is done, and there is nothing to wait for.
        return plan.get(found[0]) if found else on_board[name]

    for index, row in enumerate(rows):
        with blaming([row], problems):
            for name in [] if row.is_ticked else names.after(row):
                with blaming([row], problems):
                    if (other := await resolve(index, name)) and index in plan and other not in plan[index].after:
                        plan[index].after.append(other)
    latest: dict[str, int] = {}
    for index, each in plan.items() if in_order else ():
        before = latest.get(each.project.board_id)
        if before is not None and plan[before] not in each.after:
            graph[index].append(before)
            each.after.append(plan[before])
        latest[each.project.board_id] = index
    remedy = "Remove one link, or leave out --in-order." if in_order else "Remove one link."
    for cycle in cycles(graph):
        path = " after ".join(rows[index].place for index in cycle)
        problems += [Problem(rows[index].line, f"This is a cycle: {path}. {remedy}") for index in cycle]


async def _board_card(board: BoardClient | None, name: str) -> Card:
    try:
        # Only this shape can be an identifier, and a title may be too long for a URL.
        if board and len(name) <= 128 and " " not in name:
            return await find_predecessor(board, name)
    except MeerkatError as error:
        if error.code != "NOT_FOUND":
            raise
    raise MeerkatError(f"after names {quoted(name)}. Use an id or a title from this file, or a card on the board.")


async def too_long_chains(board: BoardClient, plan: Sequence[Planned]) -> list[Problem]:
    """TaskPanel may refuse such a link, and by then the cards before it would be on the board."""
    links: dict[Planned | str, int] = {}

    async def links_to(card_id: str) -> int:
        if card_id not in links:
            links[card_id] = 0
            links[card_id] = max([await links_to(other) + 1 for other in await board.predecessors(card_id)], default=0)
        return links[card_id]

    graph = {each: [other for other in each.after if isinstance(other, Planned)] for each in plan}
    for each in TopologicalSorter(graph).static_order():
        before = [links[other] if isinstance(other, Planned) else await links_to(other.id) for other in each.after]
        links[each] = max(before, default=-1) + 1
    message = f"A TaskPanel board takes chains of at most {TASKPANEL_MAX_CHAIN} links. Cut this card's."
    return [each.row.problem(message) for each in plan if each.is_new and links[each] > TASKPANEL_MAX_CHAIN]
