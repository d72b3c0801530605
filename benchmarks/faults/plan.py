"""The cards of a campaign, and where each must end. Pure."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

SHARED_PROJECT = "all"


class Story(StrEnum):
    UNREVIEWED = "unreviewed"
    APPROVED = "approved"
    REWORKED = "reworked"  # its reviewer rejects the draft
    BREAKING = "breaking"  # its draft fails the check of its landing, and so of any batch that it is in
    ACCEPTED = "accepted"  # by the user, once it is reviewed
    IGNORED = "never accepted"
    CANCELLED = "cancelled"  # by the user, once its agent has started
    OBSTRUCTED = "obstructed"  # an untracked file of the user's is in the way of its landing


# Each stack of cards, with its weight. Some are taken in order before any is drawn, so 20 cards have every story.
STACKS = {
    (Story.REWORKED, Story.ACCEPTED): 2,
    (Story.UNREVIEWED,): 36,
    (Story.CANCELLED,): 7,
    (Story.APPROVED,): 18,
    (Story.IGNORED, Story.UNREVIEWED): 1,
    (Story.OBSTRUCTED,): 1,
    (Story.BREAKING,): 6,
    (Story.ACCEPTED, Story.UNREVIEWED): 3,
    (Story.REWORKED, Story.APPROVED, Story.UNREVIEWED): 2,
    (Story.APPROVED, Story.REWORKED): 2,
    (Story.REWORKED,): 7,
    (Story.ACCEPTED,): 7,
    (Story.IGNORED,): 2,
}


@dataclass(frozen=True, eq=False)
class Planned:
    story: Story
    project: str = SHARED_PROJECT
    after: "Planned | None" = None

    @property
    def mode(self) -> str:
        if self.story in (Story.UNREVIEWED, Story.BREAKING, Story.OBSTRUCTED):
            return "off"
        return "auto" if self.story in (Story.APPROVED, Story.REWORKED) else "human"

    @property
    def end(self) -> str:
        """The status in which the card must come to rest."""
        if self.story == Story.CANCELLED:
            return "canceled"
        is_held = self.story in (Story.IGNORED, Story.OBSTRUCTED) or (self.after and self.after.end != "done")
        return "in_review" if is_held else "done"

    @property
    def is_restacked(self) -> bool:
        """Whether a card below it is reworked, which may overtake a review of this one."""
        return self.after is not None and (self.after.story == Story.REWORKED or self.after.is_restacked)


def plan_cards(count: int, own_projects: Sequence[str], chance: random.Random) -> list[Planned]:
    """All supervisors race for the single cards. A stack needs one repository, so it goes to one supervisor's own."""
    stacks = []
    for stories in [*list(STACKS)[: count // 2], *chance.choices(list(STACKS), list(STACKS.values()), k=count)]:
        project = chance.choice(own_projects) if len(stories) > 1 else SHARED_PROJECT
        stack: list[Planned] = []
        for story in stories[:count]:
            stack.append(Planned(story, project, stack[-1] if stack else None))
        stacks.append(stack)
        count -= len(stack)
    chance.shuffle(stacks)
    return [card for stack in stacks for card in stack]
