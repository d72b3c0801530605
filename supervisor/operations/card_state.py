"""Where a card stands: its group, its stage, what it waits for and whether it needs the user. Pure.

``status``, ``show``, ``report``, the summary for NOTIFY and the dashboard all take this from ``card_state``, so that
they cannot disagree. ``doctor`` judges the same waits, as the next pass would write them.
"""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum

from loopstate.lifecycle.record import OWN_SECRET, CardWarning, JobRecord
from loopstate.lifecycle.states import (
    Asked,
    Closed,
    Ending,
    Failed,
    Landed,
    Proposed,
    Released,
    Returned,
    ReviewState,
    Succeeded,
    Unconfirmed,
    Waiting,
)
from loopstate.lifecycle.waits import EndsBy, Wait, WaitCode
from loopstate.outbox import Letter
from loopstate.timestamps import to_iso
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, RUN_COMMAND, Json, Status, no_supervisor
from supervisor.foundation.warning_text import describe_warning
from supervisor.loop.jobs.types import type_of
from supervisor.loop.scheduling.admission import outsider_wait
from supervisor.operations.coverage import GONE, has_moved

RETRY_WITH = "Queue it again with: "
ANSWER_WITH = "Answer with: "

_WAITS_TO_LAND = "It is accepted, and waits to land."
_NEED_NO_PASS = (
    WaitCode.NO_SUPERVISOR,
    WaitCode.QUESTION,
    WaitCode.RESULT_REFUSED,
    WaitCode.ELSEWHERE,
    WaitCode.OUTSIDER,
)
_ADVICE = {
    WaitCode.BLOCKED: RETRY_WITH,
    WaitCode.RESULT_REFUSED: RETRY_WITH,
    WaitCode.INTERNAL_ERROR: "Try it again with: ",
    WaitCode.QUESTION: ANSWER_WITH,
}


class Group(StrEnum):
    """In the report's order."""

    QUESTION = "question"
    BLOCKED = "blocked"
    REVIEW = "review"
    DONE = "done"
    UNFINISHED = "unfinished"
    CANCELLED = "cancelled"
    WAITING = "waiting"


NEEDS_USER = (Group.QUESTION, Group.BLOCKED, Group.REVIEW)


@dataclass(frozen=True)
class CardFacts:
    """A card on the board, and what our own records say about it."""

    card: Card
    job: JobRecord | None = None
    landing: JobRecord | None = None
    queue_wait: Wait | None = None  # why the last pass did not start the card, its review or its landing
    budget_wait: Wait | None = None  # if the card has used up its own budget
    letters: Sequence[Letter] = ()  # its part of the outbox
    has_run: bool = False  # one is alive
    question: str | None = None  # which that run has left
    has_begun: bool = False  # it ran in the period that is reported on
    has_supervisor: bool = True
    workflow: bool = True
    hold_on_warnings: bool = False
    is_pushed_to_land: bool = False  # its project follows the remote
    lands_by_pull_request: bool = False
    now: float = 0
    branch_tip: str | None = None  # where its branch stands, if that has been read
    start_command: str = RUN_COMMAND  # what would start a supervisor

    @property
    def supervisor_wait(self) -> Wait:
        return Wait.of(WaitCode.NO_SUPERVISOR, no_supervisor(self.start_command), remedy=self.start_command)


@dataclass(frozen=True)
class CardState:
    card: str  # its identifier
    group: Group
    stage: str | None  # how far a card in review has come
    wait: Wait | None
    is_stuck: bool = False  # the card is queued, and waits for something that will not come by itself
    ends_with_retry: bool = False  # the card is queued, and a retry would let it start
    other_advice: str | None = None  # such as starting a supervisor, whatever else it waits for
    can_accept: bool = False
    warning: CardWarning | None = None  # the one that the wait gives

    @property
    def needs_user(self) -> bool:
        return self.group in NEEDS_USER

    @property
    def sentence(self) -> str | None:
        """The wait for a person to read, with any command that ends it."""
        if self.wait is None:
            return None
        advice = f"{lead}{self.wait.remedy_for(self.card)}" if (lead := _ADVICE.get(self.wait.code)) else None
        return "\n".join(filter(None, [self.wait.text, advice, self.other_advice]))

    def wait_as_json(self) -> Json | None:
        if (wait := self.wait) is None:
            return None
        return {
            "code": wait.code,
            "text": wait.reason,
            "detail": wait.detail or None,
            "ends_by": wait.ends_by,
            "until": wait.until and to_iso(wait.until),
            "remedy": wait.remedy_for(self.card),
            "is_hold": wait.is_hold,
        }


def card_state(facts: CardFacts) -> CardState:
    card = facts.card
    if facts.budget_wait and wants_agent(card, facts.job):
        # A card's own budget is the one limit that no time lifts, so it counts whatever else holds the card.
        facts = replace(facts, queue_wait=facts.budget_wait)
    wait = _wait(facts)
    stage = stage_of(card, facts.job, facts.landing, facts.branch_tip)
    state = CardState(card.identifier, _group(facts, wait), stage, wait, can_accept=can_accept(card, facts.job))
    if state.can_accept and wait and wait.code == WaitCode.BLOCKED:
        return replace(state, other_advice=f"Or land it as it is, with: {accept_command(card.identifier, facts.job)}")
    if wait and wait.code == WaitCode.WARNING:
        return replace(state, warning=_holding_warning(facts))
    if wait is None or card.status not in (Status.TODO, Status.IN_PROGRESS):
        return state
    return replace(
        state,
        is_stuck=not wait.is_passing,
        ends_with_retry=wait.ends_with_retry,
        other_advice=None if facts.has_supervisor or wait.code in _NEED_NO_PASS else facts.supervisor_wait.reason,
    )


def can_accept(card: Card, job: JobRecord | None) -> bool:
    """Whether the card has checked work here that has not landed, and that is on its way nowhere else."""
    if card.type == "epic":
        return card.status == Status.IN_REVIEW
    if job is None or job.delivery is None or job.has_landed or job.spec.claim.mark != (card.mark or ""):
        return False
    rounds_since = card.round - job.spec.claim.round
    if card.status == Status.BLOCKED:  # leaving review for it begins a round
        return job.is_delivered and (rounds_since == 1 or (job.is_accepted and not rounds_since))
    if card.status == Status.IN_REVIEW:
        return job.is_delivered and not rounds_since and not isinstance(job.state, Returned)
    return card.status == Status.DONE and not rounds_since and getattr(job.state, "ending", None) != Ending.REVERTED


def accept_command(card: str, job: JobRecord | None) -> str:
    """Work that holds one of the user's own secrets is accepted only with ``--anyway``."""
    has_secret = job and any(each.holds and each.code == OWN_SECRET for each in job.work.warnings)
    return f"meerkat accept {card}{' --anyway' if has_secret else ''}"


def wants_agent(card: Card, job: JobRecord | None) -> bool:
    """Whether a card that has been worked on before is waiting for an agent, its own or its reviewer."""
    if job is None or job.is_running:
        return False
    if card.status == Status.IN_PROGRESS:
        return job.is_active and type_of(job).agent_ahead(job) is not None
    return card.status == Status.TODO or (card.status == Status.IN_REVIEW and job.review == ReviewState.PENDING)


def stage_of(card: Card, job: JobRecord | None, landing: JobRecord | None, tip: str | None = None) -> str | None:
    if card.status != Status.IN_REVIEW or job is None or not job.is_delivered:
        return None
    if isinstance(job.state, Landed) or (landing and (landing.is_running or isinstance(landing.state, Succeeded))):
        return None if isinstance(job.state, Returned) else "landing"
    if job.is_accepted:
        return "accepted"
    if tip == GONE or has_moved(job, tip):
        return "branch moved" if tip else "branch gone"
    return "review pending" if job.review == ReviewState.PENDING else job.review


def lands_unaided(facts: CardFacts, wait: Wait | None) -> bool:
    """Whether a card that is in review will be done without the user. A hold is shown for all cards, and not here."""
    job = facts.job
    if job is None or not job.is_delivered:
        return False
    if wait and wait.ends_by == EndsBy.USER and not (wait.is_hold or wait.code == WaitCode.NO_SUPERVISOR):
        return False
    by_its_mode = facts.workflow and facts.card.acceptance_mode != "human" and job.review != ReviewState.NO_VERDICT
    return by_its_mode or bool(job.accepted_by)


def _group(facts: CardFacts, wait: Wait | None) -> Group:
    status, code = facts.card.status, wait and wait.code
    if code in (WaitCode.QUESTION, WaitCode.OUTSIDER):
        return Group.QUESTION
    if status == Status.IN_REVIEW and not lands_unaided(facts, wait):
        return Group.REVIEW
    if code in (WaitCode.BLOCKED, WaitCode.CARD_BUDGET, WaitCode.RESULT_REFUSED, WaitCode.INTERNAL_ERROR):
        return Group.BLOCKED
    if status in (Status.DONE, Status.CANCELED):
        return Group.DONE if status == Status.DONE else Group.CANCELLED
    return Group.UNFINISHED if facts.has_begun else Group.WAITING


def _wait(facts: CardFacts) -> Wait | None:
    card, job = facts.card, facts.job
    own = job if job and job.spec.claim.mark == (card.mark or "") and not isinstance(job.state, Released) else None
    state = own and own.state
    is_reported_again = own and (own.has_landed or (own.is_accepted and own.spec.claim.round == card.round))
    if card.status == Status.BLOCKED and own and is_reported_again:
        return _after_delivery(facts, own)  # it is on its way back to review, and from there to done
    if card.status == Status.BLOCKED:
        why = state.reason if isinstance(state, Failed) else state.why if isinstance(state, Returned) else None
        reason, _, output = (why or "It was blocked on the board; see its comments.").partition("\n")
        return Wait.of(WaitCode.BLOCKED, reason, detail=output)
    if card.type == "epic" and card.status == Status.IN_REVIEW:
        return Wait.of(WaitCode.EPIC, f"Its children are finished. Close it with: meerkat accept {card.identifier}")
    if card.type == "epic" and card.status in (Status.TODO, Status.IN_PROGRESS):
        reason = f"It is an epic. Once its children are finished, this closes it: meerkat accept {card.identifier}"
        return Wait.of(WaitCode.ELSEWHERE, reason)
    if card.outsider and card.status == Status.TODO:
        return outsider_wait(card)
    if card.status == Status.BACKLOG:
        return Wait.of(WaitCode.BACKLOG, f"It is in the backlog. Queue it with: meerkat retry {card.identifier}")
    if card.status == Status.AWAITING:
        return Wait.of(
            WaitCode.QUESTION, f"It asks: {state.question if isinstance(state, Asked) else 'see its comments.'}"
        )
    if card.status in DELIVERED_STATUSES and own and not own.is_active:
        return _after_delivery(facts, own)
    if card.status == Status.IN_PROGRESS and own and facts.has_run and facts.question:
        return Wait.of(WaitCode.QUESTION, f"It asks: {facts.question}")
    if card.status not in (Status.TODO, Status.IN_PROGRESS) or facts.has_run:
        return None
    return _before_its_run(facts)


def _before_its_run(facts: CardFacts) -> Wait | None:
    card, job = facts.card, facts.job
    if refusal := next((letter.refusal for letter in facts.letters if letter.refusal), None):
        return Wait.of(WaitCode.RESULT_REFUSED, refusal)
    is_active = job is not None and job.is_active
    if card.status == Status.IN_PROGRESS and not is_active:
        if facts.letters:
            return Wait.of(WaitCode.RESULT_UNSENT, "Its result is on its way to the board.")
        return Wait.of(
            WaitCode.ELSEWHERE, f"It is claimed by {card.holder or 'someone'}, and not through this supervisor."
        )
    own = job.wait if job and isinstance(job.state, Waiting) else None
    if own and own.until and own.until > facts.now and facts.queue_wait in (None, replace(own, until=None)):
        next_try = time.strftime("%H:%M:%S", time.localtime(own.until))
        return replace(own, reason=f"{own.reason} Next try: {next_try}.", ends_with_retry=True)
    if wait := facts.queue_wait or own:
        return wait
    if not facts.has_supervisor:
        return facts.supervisor_wait
    return (
        None if is_active else Wait.of(WaitCode.QUEUED, "It is queued, and the supervisor's next pass will look at it.")
    )


def _after_delivery(facts: CardFacts, job: JobRecord) -> Wait | None:
    landing = facts.landing
    if isinstance(job.state, Closed):
        reason, _, output = (job.state.reason or "").partition("\n")
        if job.state.ending == Ending.REVERTED:
            return Wait.of(
                WaitCode.REVERTED, reason, detail=f"To have it worked on again: meerkat retry {job.identifier}"
            )
        return Wait.of(WaitCode.NOT_MERGED, reason, detail=output) if reason else None
    if landing and isinstance(landing.state, Waiting) and (wait := landing.wait or facts.queue_wait):
        return _introduced(_WAITS_TO_LAND, wait)
    if job.wait and not (landing and landing.is_running and landing.card_id != job.id):
        return job.wait
    if job.accepted_by:
        return None if facts.has_supervisor else _introduced(_WAITS_TO_LAND, facts.supervisor_wait)
    if job.review == ReviewState.PENDING:
        return facts.queue_wait and _introduced("Its review has not started.", facts.queue_wait)
    if isinstance(job.state, Returned | Landed | Proposed) or not (warning := _holding_warning(facts)):
        return None
    accept = accept_command(job.identifier, job)
    advice = f"Decide with `{accept}` or `meerkat reject {job.identifier} --why TEXT`."
    undo = " A rejection does not undo the merge." if isinstance(job.state, Unconfirmed) else ""
    reason, _, output = describe_warning(asdict(warning)).partition("\n")
    gap = " " if reason.endswith(".") else "\n"  # a warning may end with a command, which must be easy to copy
    undo += " Accepting it only pushes it, to its pull request." if facts.lands_by_pull_request else ""
    return Wait.of(WaitCode.WARNING, f"{reason}{gap}{advice}{undo}", detail=output, remedy=accept)


def _holding_warning(facts: CardFacts) -> CardWarning | None:
    """The warning that the card waits for. One of ``ALWAYS_HOLDING`` comes first.

    No other is a reason for a card in `human` mode, which waits for a human anyway, unless it stops a pull request.
    """
    by_setting = (facts.hold_on_warnings or facts.is_pushed_to_land) and facts.card.acceptance_mode != "human"
    job, by_setting = facts.job, by_setting or facts.lands_by_pull_request
    return (job.holding_warning(hold_on_warnings=False) or job.holding_warning(by_setting)) if job else None


def _introduced(sentence: str, wait: Wait) -> Wait:
    return replace(wait, reason=f"{sentence} {wait.reason}")
