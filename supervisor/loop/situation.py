"""What admission decides from, and what it decides."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from loopstate.holds import Hold
from loopstate.job import Job, Recipe
from loopstate.queue import Wait
from loopstate.spending import Spend
from supervisor.agents.roles import Roles
from supervisor.foundation.card import Card
from supervisor.foundation.settings import LoopSettings


@dataclass(frozen=True)
class Site:
    """Where a project's cards run, as it stands now."""

    folder: str
    repository: str | None = None
    base: str | None = None
    recipe: Recipe = field(default_factory=Recipe)


@dataclass(frozen=True)
class Situation:
    now: float
    loop_id: str
    mark: str  # for the claims of this pass
    settings: LoopSettings
    worker: str
    trusts_commands: bool
    installed_kinds: Sequence[str]  # first choice first
    cards: Sequence[Card]  # those in todo and those whose claim is abandoned, in queue order
    predecessors: Mapping[str, Sequence[Card]]
    sites: Mapping[str, Site | Wait]
    active: Sequence[Job]
    revoked: Collection[str]  # active jobs that the pool is to end
    unsent: Collection[str]  # cards with something in the outbox
    past_job: Callable[[str], Job | None]
    holds: Sequence[Hold] = ()
    spent_on: Callable[[str], Spend] = lambda _card: Spend()
    spent_today: Spend = field(default_factory=Spend)
    typical_run: Spend = field(default_factory=Spend)
    day_ends: float | None = None
    awaiting_review: int = 0
    roles: Roles = field(default_factory=Roles)
    shims: Mapping[str, str] = field(default_factory=dict)  # by kind

    def is_ordinary(self, card: Card) -> bool:
        """With no past and no predecessor, it fares as any card does that is alike."""
        return not (card.type == "review" or card.mark or self.predecessors[card.id] or self.past_job(card.id))


@dataclass
class Plan:
    starts: list[Job] = field(default_factory=list)
    waits: dict[str, Wait] = field(default_factory=dict)
    held_alone: set[str] = field(default_factory=set)  # of the cards that wait, those that are not ordinary
    next_due: float | None = None

    def wake_at(self, moment: float | None) -> None:
        if moment is not None:
            self.next_due = min(moment, self.next_due or moment)


class Held(Exception):
    """The card waits, for this reason."""

    def __init__(
        self, reason: str, *, is_passing: bool = False, ends_with_retry: bool = False, until: float | None = None
    ) -> None:
        self.wait = Wait(reason, is_passing, ends_with_retry)
        self.until = until
