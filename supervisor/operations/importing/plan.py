"""What an import will do for one row, and which card of an earlier import that row already has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from supervisor.foundation.card import Card
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.operations.cards import Draft
from supervisor.operations.importing.entries import content_of, name_for, name_of
from supervisor.operations.importing.progress import Progress
from supervisor.operations.importing.rows import Problem, Row
from supervisor.operations.projects import Registered

# The keys of a card's `meta` by which a later import knows it, and sees that its row was edited.
META_NAME = "meerkat_import"
META_CONTENT = "meerkat_import_content"
META_FEATURE = "meerkat_import_feature"


@dataclass(eq=False)
class Planned:
    row: Row
    draft: Draft
    assignee: str
    project: Registered
    after: list["Planned | Card"] = field(default_factory=list)
    card: Card | None = None
    is_new: bool = True
    is_half_made: bool = False  # an earlier import ended before it had linked and queued the card

    @property
    def mark(self) -> dict[str, str]:
        mark = {META_NAME: name_of(self.row), META_CONTENT: content_of(self.row, self.draft)}
        return {**mark, META_FEATURE: self.row.origin.feature} if self.row.origin and self.row.origin.feature else mark

    @property
    def after_names(self) -> list[str]:
        """Identifiers, or titles for cards that have none yet."""
        cards = ((other.card or other) if isinstance(other, Planned) else other for other in self.after)
        return [str(card.draft.title) if isinstance(card, Planned) else card.identifier for card in cards]

    @property
    def is_edited(self) -> bool:
        return self.card is not None and self.card.meta.get(META_CONTENT) != self.mark[META_CONTENT]


async def find_imported(
    board: BoardClient | None, plan: Sequence[Planned], problems: list[Problem], progress: Progress
) -> None:
    namesakes: dict[tuple[str, str], dict[str, Planned]] = defaultdict(dict)
    for each in plan:
        mark = each.mark
        first = namesakes[each.project.board_id, mark[META_NAME]].setdefault(mark[META_CONTENT], each)
        if first is not each:
            problems.append(each.row.problem(f"This card is the same as on line {first.row.line}. Remove one."))
    if board is None or problems:
        return
    projects = {row.get("id") for row in await board.projects()}
    asked: dict[tuple[str, str], list[Card]] = {}

    async def cards_named(name: str, like: Planned) -> list[Card]:
        project, feature = like.project.board_id, like.mark.get(META_FEATURE)
        if project in projects and (project, name) not in asked:
            # Asked for by name, since a list of a whole project can skip a card that moves between two pages.
            found = await board.cards(project_id=project, meta=f"{META_NAME}={name}", include_archived="true")
            asked[project, name] = [card for card in found if card.meta.get(META_NAME) == name]
        cards = asked.get((project, name), [])
        return [card for card in cards if not feature or card.meta.get(META_FEATURE, feature) == feature]

    for (_, name), group in progress.through(namesakes.items(), "checking"):
        _pair(group, await cards_named(name, next(iter(group.values()))))
    for each in plan:
        if each.card and each.card.status == Status.BACKLOG:
            # Otherwise it was queued once, and someone has put it back.
            is_unlinked = not each.is_edited and len(await board.predecessors(each.card.id)) < len(each.after)
            each.is_half_made = each.card.version == 1 or is_unlinked
    paired = {each.card.id for each in plan if each.card}
    for each in plan:
        for former in each.row.origin.formers if each.row.origin and each.is_new else ():
            for card in await cards_named(name_for(former.title), each):
                if card.id not in paired and former.holding in (card.description or ""):
                    each.card, each.is_new = card, False


def _pair(rows: dict[str, Planned], cards: Sequence[Card]) -> None:
    """Among rows of one title, those that are as they were find their own cards. Edited ones share the rest."""
    by_content = {card.meta.get(META_CONTENT): card for card in sorted(cards, key=lambda card: card.created_at)}
    rest = (card for content, card in by_content.items() if content not in rows)
    for content, each in rows.items():
        each.card = by_content.get(content) or next(rest, None)
        each.is_new = each.card is None
