"""Why a card is not running, and what would let it run."""

import time

from loopstate.job import Job, Result
from loopstate.outbox import Letter
from loopstate.queue import Wait
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import NO_SUPERVISOR, Status
from supervisor.loop.questions import written_question


def why_waiting(
    card: Card,
    job: Job | None,
    wait: Wait | None,
    letters: list[Letter],
    *,
    has_supervisor: bool,
    has_run: bool,
    landing: Job | None,
) -> str | None:
    retry = f"Queue it again with: meerkat retry {card.identifier}"
    own = job if job and job.order.mark == (card.mark or "") and job.result != Result.DROPPED else None
    if card.status == Status.BLOCKED:
        return f"{(own and (own.sent_back or own.reason)) or 'It was blocked on the board; see its comments.'}\n{retry}"
    if card.status == Status.BACKLOG:
        return f"It is in the backlog. Queue it with: meerkat retry {card.identifier}"
    if card.status == Status.AWAITING:
        question = own.reason if own and own.result == Result.ASKED else "see its comments."
        return f"It asks: {question}\nAnswer with: meerkat answer {card.identifier} TEXT"
    if card.status in (Status.IN_REVIEW, Status.DONE) and own and not own.is_active:
        if landing and landing.is_parked and landing.reason:
            return f"It is accepted, and waits to land. {landing.reason}"
        if own.accepted_by and own.is_delivered and not (own.reason or has_supervisor):
            return f"It is accepted, and waits to land. {NO_SUPERVISOR}"
        if wait and own.review == "pending" and not own.reason:
            return f"Its review has not started. {wait.reason}"
        return own.reason
    if card.status == Status.IN_PROGRESS and own and has_run and (asked := written_question(own)):
        return f"It asks: {asked}\nAnswer with: meerkat answer {card.identifier} TEXT"
    if card.status not in (Status.TODO, Status.IN_PROGRESS) or has_run:
        return None
    if refusal := next((letter.refusal for letter in letters if letter.refusal), None):
        return f"{refusal}\n{retry}"
    is_active = job is not None and job.is_active
    if card.status == Status.IN_PROGRESS and not is_active and not letters:
        return f"It is claimed by {card.holder or 'someone'}, and not through this supervisor."
    reason = wait.reason if wait else None
    if job and job.is_parked and not wait:
        reason = job.reason
        if job.not_before > time.time():
            reason = f"{reason} Next try: {time.strftime('%H:%M:%S', time.localtime(job.not_before))}."
    elif letters and not is_active and card.status == Status.IN_PROGRESS:
        reason = "Its result is on its way to the board."
    if not has_supervisor:
        return f"{reason}\n{NO_SUPERVISOR}" if reason else NO_SUPERVISOR
    return reason or (None if is_active else "It is queued, and the supervisor's next pass will look at it.")
