"""Whether a project's set-up and checks must be tried on its base before a card starts from it. Pure."""

import hashlib
from dataclasses import replace

from loopstate.job import Job, Lane, Order, Phase, Recipe, Result
from supervisor.foundation.card import Card
from supervisor.loop.situation import Held, Site, Situation

ON_TRIAL = "set-up and checks are being tried on its base first."


def trial_id(repository: str, recipe: Recipe) -> str:
    return (
        "trial:"
        + hashlib.sha256(ascii((repository, recipe.setup, recipe.verify, recipe.copy)).encode()).hexdigest()[:12]
    )


def trial_needed(situation: Situation, card: Card, site: Site) -> Job | None:
    """No agent is paid to meet a check that fails without its help. A card's own check is expected to."""
    recipe = replace(site.recipe, verify=()) if card.verify else site.recipe
    if not site.repository or not (recipe.setup or recipe.verify):
        return None
    job_id = trial_id(site.repository, recipe)
    tried = situation.past_job(job_id)
    result = tried.result if tried and tried.order.base == site.base else None
    if result == Result.PASSED:
        return None
    if tried and result == Result.FAILED:
        raise Held(
            f"Project {card.project} already fails on its base ({(site.base or '')[:10]}), so its cards are held. "
            f"Commit a fix there, change the command or --base-ref with `meerkat project set {card.project}`, "
            f"name a variable that it needs in AGENT_ENV, or try again with `meerkat retry {card.identifier}`.\n"
            f"{tried.reason}",
            ends_with_retry=True,
        )
    name = f"{job_id.replace(':', '-')}-{situation.loop_id[:4]}"  # two loops may share a repository
    return Job(
        job_id, Lane.TRIAL, Order(name, card.project, site.folder, site.repository, site.base, recipe), Phase.PREPARE
    )
