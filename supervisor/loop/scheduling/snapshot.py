"""What admission decides from, and what it decides."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from loopstate.holds import Hold
from loopstate.lifecycle.record import JobRecord, ProjectCheckout
from loopstate.lifecycle.waits import Wait
from loopstate.spending import Spend
from supervisor.agents.roles import Roles
from supervisor.foundation.card import Card
from supervisor.foundation.settings import LoopSettings


@dataclass(frozen=True)
class Snapshot:
    now: float
    loop_id: str
    mark: str  # for the claims of this pass
    settings: LoopSettings
    worker: str
    trusts_commands: bool
    installed_kinds: Sequence[str]  # first choice first
    cards: Sequence[Card]  # those in todo and those whose claim is abandoned, in queue order
    predecessors: Mapping[str, Sequence[Card]]
    checkouts: Mapping[str, ProjectCheckout | Wait]
    active: Sequence[JobRecord]
    revoked: Collection[str]  # active jobs that the pool is to end
    unsent: Collection[str]  # cards with something in the outbox
    find_job: Callable[[str], JobRecord | None]
    last_waits: Mapping[str, Wait] = field(default_factory=dict)  # those of the pass before
    holds: Sequence[Hold] = ()
    spent_on: Callable[[str], Spend] = lambda _card: Spend()
    spent_today: Spend = field(default_factory=Spend)
    typical_run: Spend = field(default_factory=Spend)
    day_ends: float | None = None
    awaiting_review: int = 0
    roles: Roles = field(default_factory=Roles)
    shims: Mapping[str, str] = field(default_factory=dict)  # by kind
    named_kinds: Mapping[str, Wait | None] = field(
        default_factory=dict
    )  # those that cards name, and why each cannot run
    is_taken: Callable[[str], bool] = lambda _card: False  # by the user, with `meerkat take`
    is_fetched: Callable[[str], bool] = lambda _project: True  # a moment ago
    fetch_faults: Mapping[str, Wait] = field(default_factory=dict)

    def is_ordinary(self, card: Card) -> bool:
        """Whether the card has no past and no predecessor, so that it fares as any card does that is alike."""
        return not (card.type == "review" or card.mark or self.predecessors[card.id] or self.find_job(card.id))

    def awaited_by(self, card: Card) -> str | None:
        """The subject of the card's wait in the pass before."""
        return wait.subject if (wait := self.last_waits.get(card.id)) else None


@dataclass
class Plan:
    starts: list[JobRecord] = field(default_factory=list)
    waits: dict[str, Wait] = field(default_factory=dict)
    waiting_alone: set[str] = field(default_factory=set)  # of the cards that wait, those that are not ordinary
    fetches: set[str] = field(default_factory=set)  # the projects that must be fetched before more can start
    next_due: float | None = None

    def wake_at(self, moment: float | None) -> None:
        if moment is not None:
            self.next_due = min(moment, self.next_due or moment)
