"""Whether an accepted card may land, and on what terms. A landing asks at its first step, and again at its last."""

from dataclasses import replace

from loopstate.lifecycle.record import JobRecord, JobSpec, LandingTerms
from loopstate.lifecycle.states import Accepted, Landing
from supervisor.foundation.brief import task_dir_name
from supervisor.foundation.card import Card
from supervisor.foundation.projects import Project
from supervisor.foundation.vocabulary import Status
from supervisor.loop.host.branches import branch_fault, follow_repository
from supervisor.loop.host.projects import (
    merge_branch,
    needs_pull_request,
    project_of,
    recipe_of,
    shared_project_of,
    trusts_commands,
)
from supervisor.loop.jobs.job_type import Tools


def scratch_name(spec: JobSpec) -> str:
    return f"{task_dir_name(spec.card.identifier)}.landing"


def landing_spec(project: Project | None, job: JobRecord, card: Card, *, trusts_card: bool) -> JobSpec:
    """What lands for an accepted job, with the commands as they are now."""
    spec, recipe = job.spec_about(), job.recipe
    if project:
        # On a board that is not trusted with commands, a card's own checks stay those that were admitted.
        own_checks = card.verify if trusts_card or not card.verify else recipe.verify
        recipe = replace(recipe_of(project), verify=own_checks or project.verify)
    # Of a project that lands by pull requests, only work with no commit gets here, and nothing is pushed for that.
    method = "push" if project and project.follows_remote else project.land if project else "merge"
    terms = LandingTerms(merge_branch(project), method, job.accepted_by, getattr(job.state, "allows_secrets", False))
    checkout = replace(spec.checkout, recipe=recipe)
    return replace(spec, checkout=checkout, predecessors=job.spec.predecessors, landing=terms)


def may_land(job: JobRecord, card: Card | None, *, is_batched: bool = False) -> bool:
    """Whether the delivery is still accepted, and is still the one that the card stands for.

    A card that joins the batch of its predecessors has no landing of its own yet.
    """
    claim, has_turn = job.spec.claim, isinstance(job.state, Landing) or (is_batched and isinstance(job.state, Accepted))
    if card is None or (card.mark or "", card.round) != (claim.mark, claim.round) or not has_turn:
        return False
    is_accepted = job.accepted_by is not None or card.acceptance_mode != "human"
    return card.status == Status.DONE or (card.status == Status.IN_REVIEW and is_accepted)


async def current_spec(tools: Tools, card_id: str, *, is_batched: bool = False) -> JobSpec | None:
    """The spec that the card's landing would get if it were queued now, or None if it would not be."""
    board, config = tools.connection.board, tools.config
    card, accepted = await board.card(card_id), tools.runtime.store.jobs.get(card_id)
    if not (card and accepted and may_land(accepted, card, is_batched=is_batched)):
        return None
    accepted = await follow_repository(config, accepted)
    if await branch_fault(accepted) or needs_pull_request(project := project_of(config, accepted), accepted):
        return None
    if project and project.follows_remote and not accepted.accepted_by and accepted.holding_warning(True):
        return None
    return landing_spec(
        await shared_project_of(config, accepted), accepted, card, trusts_card=trusts_commands(config, board)
    )


def vouched_for(spec: JobSpec) -> object:
    """The part of a spec that must not have changed between the checks and the landing."""
    subject = spec.subjects[0]
    return subject.start, subject.tip, spec.checkout, spec.landing.merge_ref, spec.landing.method
