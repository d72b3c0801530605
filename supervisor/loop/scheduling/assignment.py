"""Who does a card: under which name, with which role, and by which kinds of agent. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from loopstate.lifecycle.record import Agent, JobRecord
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from supervisor.agents.registry import KINDS
from supervisor.agents.roles import Role
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import SCRIPT_KIND
from supervisor.loop.host.agents import BUILT_IN_REVIEWER
from supervisor.loop.scheduling.snapshot import Snapshot

_REASSIGN = "Assign it to an agent on the board, or cancel it."


@dataclass(frozen=True)
class Assignment:
    name: str
    kinds: Sequence[str]  # first choice first
    role: Role | None = None
    duty: str = "worker"  # or "reviewer": what the role is asked to be

    def agent(self, card: Card, kind: str, shims: Mapping[str, str]) -> Agent:
        if self.role:
            return Agent(kind, card.model, True, self.role.instructions(kind, self.duty), shims.get(kind))
        return Agent(kind, card.model, is_pinned=bool(card.kind or card.model))


def assign(snapshot: Snapshot, card: Card, previous: JobRecord | None, reviewed: JobRecord | None) -> Assignment:
    duty, built_in = ("reviewer", BUILT_IN_REVIEWER) if card.type == "review" else ("worker", snapshot.worker)
    if card.assignee_is_human:
        raise MustWait(Wait.of(WaitCode.ASSIGNEE, f"It is assigned to {card.assignee}, a human. {_REASSIGN}"))
    if not card.assignee and not snapshot.settings.claim_unassigned:
        reason = f"It has no assignee, and CLAIM_UNASSIGNED is off. Assign it to {built_in}."
        raise MustWait(Wait.of(WaitCode.ASSIGNEE, reason, remedy="meerkat config set CLAIM_UNASSIGNED yes"))
    name = card.assignee or built_in
    role = snapshot.roles.find(name, duty)
    if role is None and name.casefold() != built_in.casefold():
        reason = f"It is assigned to {name}, and no {duty} role of that name is installed here. {_REASSIGN}"
        raise MustWait(Wait.of(WaitCode.ASSIGNEE, reason))
    if card.script:
        return Assignment(name, [SCRIPT_KIND])
    kinds = _kinds(snapshot, card, role)
    if previous and previous.conversation.id and previous.spec.agent.kind in kinds:
        kinds = [previous.spec.agent.kind]
    elif reviewed:
        # Another vendor's model is less likely to share the author's blind spots.
        kinds = sorted(kinds, key=lambda kind: kind == reviewed.spec.agent.kind)
    return Assignment(name, kinds[:1] if card.model else kinds, role, duty)  # a model belongs to one kind


def _kinds(snapshot: Snapshot, card: Card, role: Role | None) -> Sequence[str]:
    installed = snapshot.installed_kinds
    if card.kind and (wait := snapshot.named_kinds.get(card.kind)):
        raise MustWait(wait)
    if card.kind:
        return [card.kind]
    wanted = [kind for kind in role.installed_on if kind in KINDS] if role else list(KINDS)
    if kinds := [kind for kind in (wanted if role else installed) if kind in installed]:
        return kinds
    whose, remedy = f" for the role {role.agent}" if role else "", KINDS[next(iter(wanted or KINDS))].install_hint
    reason = (
        f"No agent is installed{whose}: none of {', '.join(wanted)} is on the supervisor's PATH. "
        f"Install one, for example with: {remedy}"
    )
    raise MustWait(Wait.of(WaitCode.NO_AGENT, reason, remedy=remedy))
