"""Which cards land together, and what is run for them. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from loopstate.lifecycle.record import JobRecord, ProjectCheckout, Recipe, work_key
from loopstate.lifecycle.states import Failed, Phase, Succeeded

# After so many cards have failed alone on one commit, the fault is likely the commit's, and halving would find nothing.
FAILURES_BEFORE_ONE_BY_ONE = 2
_CARD_VARIABLES = ("MEERKAT_CARD", "MEERKAT_BRIEF")
_STRICTNESS = {"off": 0, "on": 2}  # of a card's own sandbox mode. Any other follows its project's


@dataclass(frozen=True)
class Candidate:
    card_id: str
    tip: str
    after: frozenset[str] = frozenset()  # its predecessors that have not landed

    @property
    def key(self) -> str:
        return work_key(self.card_id, self.tip)


def plan_batch(candidates: Sequence[Candidate], suspects: Collection[str], limit: int) -> list[Candidate]:
    """The first candidate, and those that join it, in the order in which they are merged.

    ``suspects`` are the keys of a batch that has failed. If the first is one of them, it takes half of them along.
    Otherwise it takes none of them.
    """
    leader, *others = candidates
    is_suspect = leader.key in suspects
    others = [each for each in others if (each.key in suspects) == is_suspect]
    size, batch = min(limit, (len(others) + 1) // 2) if is_suspect else limit, {leader.card_id: leader}
    while len(batch) < size and (joining := next((each for each in others if each.after <= batch.keys()), None)):
        batch[joining.card_id] = joining
        others.remove(joining)
    return list(batch.values())


def names_its_card(recipe: Recipe) -> bool:
    """Whether a command does something else for each card, so that one run cannot stand for several."""
    return any(name in command for command in (recipe.setup or "", *recipe.verify) for name in _CARD_VARIABLES)


def is_one_by_one(on_target: Sequence[JobRecord]) -> bool:
    return len(_failures(on_target)) >= FAILURES_BEFORE_ONE_BY_ONE


def suspects_left(on_target: Sequence[JobRecord], target: str) -> tuple[str, ...]:
    """The rest of a failed batch, whose first half has passed and become ``target``. None once a culprit is found."""
    passed = [each for each in on_target if isinstance(each.state, Succeeded) and each.worktree]
    last = [each for each in passed if each.worktree and each.worktree.head == target]
    return last[0].work.suspects if last and not _failures(on_target) else ()


def _failures(landings: Sequence[JobRecord]) -> list[JobRecord]:
    """Those that failed their set-up or a check, or that the remote has refused. A conflict does not count."""
    return [
        each
        for each in landings
        if (isinstance(each.state, Failed) and each.state.step != Phase.PREPARE) or (each.wait and each.is_suspect)
    ]


def shared_checkout(checkouts: Sequence[ProjectCheckout]) -> ProjectCheckout:
    """Every check that a card would run alone, once each, in the strictest sandbox that a card asks for."""
    strictest = max(checkouts, key=lambda each: _STRICTNESS.get(each.own_sandbox or "", 1))
    checks = tuple(dict.fromkeys(check for each in checkouts for check in each.recipe.verify))
    return replace(strictest, recipe=replace(strictest.recipe, verify=checks))
