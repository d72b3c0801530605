"""The spec that a card makes. Pure."""

from dataclasses import replace

from loopstate.lifecycle.record import Agent, CardText, Claim, JobSpec, ProjectCheckout
from supervisor.foundation.card import META_SCHEDULE, PLAN, Card
from supervisor.foundation.vocabulary import Status


def spec_for(card: Card, checkout: ProjectCheckout, agent: Agent, *, actor: str, mark: str) -> JobSpec:
    """A card's own checks take the place of its project's."""
    return JobSpec(
        CardText(
            card.identifier,
            card.title,
            card.description,
            card.criteria,
            card.script,
            META_SCHEDULE in card.meta,
            card.research == PLAN,
        ),
        replace(checkout, recipe=replace(checkout.recipe, verify=card.verify or checkout.recipe.verify)),
        Claim(actor, mark, card.round, card.version, takes_over=card.status == Status.IN_PROGRESS),
        agent,
    )
