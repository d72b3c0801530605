"""The parts of ``card_state`` for a ``loopstate.job.Job``, for the programs that were written against those."""

import time
from dataclasses import dataclass, replace

from loopstate.job import Job
from loopstate.lifecycle.format2 import record_of, upgrade
from loopstate.lifecycle.states import ReviewState
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.outbox import Letter
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.loop.jobs.questions import written_question
from supervisor.loop.limits.budget import card_budget_wait
from supervisor.operations import card_state as states
from supervisor.operations.card_state import RETRY_WITH, CardFacts, card_state

__all__ = ["RETRY_WITH", "Waiting", "lands_unaided", "review_of", "stage_of", "why_capped", "why_waiting"]


@dataclass(frozen=True)
class Waiting:
    text: str | None = None
    asks: bool = False
    ends_with_retry: bool = False  # the card is queued, and a retry would let it start
    is_stuck: bool = False  # the card is queued, and waits for something that will not come by itself


def why_waiting(
    card: Card,
    job: Job | None,
    wait: Wait | None,
    letters: list[Letter],
    *,
    has_supervisor: bool,
    has_run: bool,
    landing: Job | None,
) -> Waiting:
    record = record_of(job, landing)
    question = written_question(record) if record and has_run else None
    facts = CardFacts(card, record, record_of(landing), wait, None, letters, has_run, question)
    state = card_state(replace(facts, has_supervisor=has_supervisor, now=time.time()))
    if state.wait is None:
        return Waiting()
    return Waiting(state.sentence, state.wait.code == WaitCode.QUESTION, state.ends_with_retry, state.is_stuck)


def lands_unaided(config: Config, card: Card, job: Job | None, landing: Job | None) -> bool:
    """Whether a card that is in review will be done without the user."""
    facts = CardFacts(card, record_of(job, landing), record_of(landing))
    facts = replace(facts, workflow=config.loop.workflow, hold_on_warnings=config.loop.hold_on_warnings)
    return states.lands_unaided(facts, card_state(facts).wait)


def why_capped(config: Config, store: Store, card: Card, job: Job | None) -> str | None:
    """Why the card cannot get the agent that it waits for, if that is because it has used up its own budget."""
    wants_agent = states.wants_agent(card, record_of(job))
    wait = card_budget_wait(config.loop, store.spending.on_card(card.id)) if wants_agent else None
    return wait.reason if wait else None


def review_of(job: Job | None) -> ReviewState | None:
    """How far the review of the job's open delivery has come."""
    return upgrade(job).review if job and job.is_delivered else None


def stage_of(card: Card, job: Job | None, landing: Job | None) -> str | None:
    """How far a card that is in review has come, in the words that every view uses."""
    return states.stage_of(card, record_of(job, landing), record_of(landing))
