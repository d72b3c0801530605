"""Who does a card: under which name, with which role, and by which kinds of agent. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from loopstate.job import Job
from supervisor.agents.registry import KINDS
from supervisor.agents.roles import Role
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import SCRIPT_KIND
from supervisor.loop.situation import Held, Situation

BUILT_IN_REVIEWER = "Reviewer"


@dataclass(frozen=True)
class Staff:
    name: str
    role: Role | None
    kinds: Sequence[str]  # first choice first


def staff_for(situation: Situation, card: Card, previous: Job | None, reviewed: Job | None) -> Staff:
    lane, built_in = ("reviewer", BUILT_IN_REVIEWER) if card.type == "review" else ("worker", situation.worker)
    if card.assignee_is_human:
        raise Held(f"It is assigned to {card.assignee}, a human.")
    if not card.assignee and not situation.settings.claim_unassigned:
        raise Held(f"It has no assignee, and CLAIM_UNASSIGNED is off. Assign it to {built_in}.")
    name = card.assignee or built_in
    role = situation.roles.find(name, lane)
    if role is None and name.casefold() != built_in.casefold():
        raise Held(f"It is assigned to {name}, and no {lane} role of that name is installed here.")
    if card.script:
        return Staff(name, None, [SCRIPT_KIND])
    kinds = _kinds(situation, card, role)
    if previous and previous.conversation and previous.order.kind in kinds:
        kinds = [previous.order.kind]
    elif reviewed:
        # Another vendor's model is less likely to share the author's blind spots.
        kinds = sorted(kinds, key=lambda kind: kind == reviewed.order.kind)
    # A model belongs to one kind.
    return Staff(name, role, kinds[:1] if card.model else kinds)


def _kinds(situation: Situation, card: Card, role: Role | None) -> Sequence[str]:
    installed = situation.installed_kinds
    if card.kind and card.kind not in KINDS:
        raise Held(f"It asks for the agent {card.kind!r}. Choose one of {', '.join(KINDS)} with: meerkat edit --kind")
    if card.kind and card.kind not in installed:
        raise Held(f"Its agent, {card.kind}, is not installed or not on PATH. Run: {KINDS[card.kind].install_hint}")
    if card.kind:
        return [card.kind]
    wanted = [kind for kind in role.installed_on if kind in KINDS] if role else list(KINDS)
    if kinds := [kind for kind in (wanted if role else installed) if kind in installed]:
        return kinds
    whose = f" for the role {role.agent}" if role else ""
    raise Held(
        f"No agent is installed{whose}: none of {', '.join(wanted)} is on the supervisor's PATH. "
        f"Install one, for example with: {KINDS[next(iter(wanted or KINDS))].install_hint}"
    )
