"""Converting between a job of format 2, ``loopstate.job.Job``, and today's ``JobRecord``.

``upgrade`` migrates a stored job. Together with ``as_old_job`` it also keeps ``Job`` and ``Queue`` working for the
programs that were written against them.
"""

import json
import sqlite3
from dataclasses import fields, replace
from typing import Any

from loopstate.errors import StateError
from loopstate.job import Job, Order, Result, Tree
from loopstate.lifecycle import states
from loopstate.lifecycle.record import (
    AUTO_COMMITTED,
    Agent,
    CardText,
    CardWarning,
    Claim,
    Conversation,
    JobRecord,
    JobSpec,
    LandingTerms,
    ProjectCheckout,
    Subject,
    Tries,
    Work,
    WorktreeState,
)
from loopstate.lifecycle.states import Delivery, Lane, Phase, Return, ReviewState, State
from loopstate.lifecycle.table import JobTable, columns_of
from loopstate.lifecycle.waits import Wait, WaitCode

_RESULTS = {
    states.Asked: Result.ASKED,
    states.Failed: Result.FAILED,
    states.Outdated: Result.FAILED,
    states.Released: Result.DROPPED,
    states.Succeeded: Result.PASSED,
    states.AfterDelivery: Result.PASSED,
}


def landing_id_of(card_id: str) -> str:
    """Format 2 found a card's landing by this id."""
    return f"land:{card_id}"


def upgrade(job: Job, landing: Job | None = None) -> JobRecord:
    """The record for an old job. ``landing`` is the job that lands it, which decides some of the later states.

    An old job could hold values that mean nothing in its state, such as the reviewer's verdict after a rejection.
    They are kept in ``old_fields`` until the next transition, so that the job reads back exactly as it was saved.
    """
    if job.record and as_old_job(job.record) == job:
        return job.record
    landing = landing if landing and landing.order.mark == job.order.mark else None
    record = JobRecord(
        job.id,
        job.lane,
        _spec(job.order),
        _state(job, landing),
        _worktree(job),
        job.first_port,
        job.claim_version,
        Conversation(job.conversation, job.knows_card, job.feedback, job.heard_until),
        _work(job),
        Tries(job.attempts, job.outages, job.interruptions, job.rejections),
        job.record.earlier_deliveries if job.record else (),
    )
    given, implied = (json.loads(each.to_json()) for each in (job, as_old_job(record)))
    return replace(record, old_fields={name: value for name, value in given.items() if implied[name] != value})


def record_of(job: Job | None, landing: Job | None = None) -> JobRecord | None:
    return upgrade(job, landing) if job else None


def _state(job: Job, landing: Job | None) -> State:
    wait = _wait(job)
    if job.is_active:
        step = (job.phase, job.is_recheck and job.phase != Phase.WORK)  # format 2 cleared it only after the work
        return states.Waiting(*step, wait) if job.is_parked else states.Running(*step)
    if job.result == Result.ASKED:
        return states.Asked(job.reason or "")
    if job.result == Result.FAILED:
        return states.Failed(job.reason or "")
    if job.result != Result.PASSED:
        return states.Released(job.reason or "", wait if job.not_before else None)
    if job.lane != Lane.WORKER:
        return states.Succeeded(job.summary if job.lane == Lane.LANDING else "")
    return _after_delivery(job, landing, wait)


def _after_delivery(job: Job, landing: Job | None, wait: Wait | None) -> State:
    delivery = Delivery(job.tree.start, job.tree.head) if job.tree else Delivery()
    verdict = None if job.review == ReviewState.PENDING else job.review
    decided: dict[str, Any] = {"delivery": delivery, "by": job.accepted_by, "verdict": verdict}
    landing_id = landing.id if landing else None
    if landing and landing.order.work_tip != delivery.tip:  # a human accepted the branch with later commits
        decided["accepted"] = Delivery(landing.order.work_start, landing.order.work_tip)
    if job.is_closed:
        purpose = job.returned_for if job.sent_back else None
        return states.Closed(**decided, reason=job.reason, landing_id=landing_id, purpose=purpose)
    if job.sent_back:
        why, purpose = job.sent_back, job.returned_for
        return states.Returned(delivery=delivery, why=why, purpose=purpose, landing_id=landing_id, wait=wait)
    if landing and landing.result == Result.PASSED:
        return states.Landed(**decided, landing_id=landing.id, wait=wait)
    if landing and landing.result != Result.DROPPED:
        return states.Landing(**decided, landing_id=landing.id, wait=wait)
    if job.accepted_by:
        return states.Accepted(**decided, wait=wait)
    if job.record and isinstance(job.record.state, states.Unconfirmed):
        return states.Unconfirmed(delivery=delivery, wait=wait)
    if job.review == ReviewState.PENDING:
        return states.Reviewing(delivery=delivery, wait=wait)
    return states.Delivered(delivery=delivery, verdict=verdict, wait=wait)


def _wait(job: Job) -> Wait | None:
    """Format 2 had no codes. The supervisor writes each wait anew when it next looks at the card."""
    if not (job.reason or job.not_before):
        return None
    reason, until = job.reason or "", job.not_before or None
    if until and job.lane == Lane.LANDING:
        return Wait.of(WaitCode.LANDING_REFUSED, reason, until=until)
    return Wait(reason, is_passing=job.is_active or not job.accepted_by, until=until)


def _spec(order: Order) -> JobSpec:
    subject = Subject(str(order.subject), order.work_start, order.work_tip, order.work_branch, order.work_report)
    method = "pull-request" if order.opens_pull_request else "merge"
    return JobSpec(
        CardText(order.identifier, order.title, order.description, order.criteria, order.script),
        ProjectCheckout(order.project, order.folder, order.repository, order.base, order.recipe),
        Claim(order.actor, order.mark, order.round, order.card_version, order.takes_over),
        Agent(order.kind, order.model, order.is_pinned, order.instructions, order.shim),
        order.predecessors,
        needs_base=order.needs_base,
        subjects=(subject,) if order.subject else (),
        landing=LandingTerms(order.merge_ref, method, order.accepted_by),
    )


def _worktree(job: Job) -> WorktreeState | None:
    before = job.record and job.record.worktree
    left_out = before.left_out if before else ()
    return replace(WorktreeState(*vars(job.tree).values()), left_out=left_out) if job.tree else None


def _work(job: Job) -> Work:
    # A job that was read through the view keeps what format 2 cannot say, above all which warnings hold.
    before = job.record.work if job.record else Work()
    known = {warning.text: warning for warning in (AUTO_COMMITTED, *before.warnings)}
    warnings = tuple(known.get(note) or CardWarning("note", note) for note in job.notes)
    return replace(
        before,
        summary=job.summary,
        denied=job.denied,
        exit_code=job.work_exit_code,
        is_done=job.work_is_done,
        changed_folder=job.changed_folder,
        checks_passed=job.checks_passed,
        warnings=warnings,
    )


def as_old_job(record: JobRecord) -> Job:
    state, work, tries, wait = record.state, record.work, record.tries, record.wait
    reason = getattr(state, "reason", None) or getattr(state, "question", None)
    job = Job(
        record.id,
        record.lane,
        _order(record.spec),
        record.step or Phase.FINISHED,
        Tree(*list(vars(record.worktree).values())[: len(fields(Tree))]) if record.worktree else None,
        record.first_port,
        record.claimed_version,
        record.conversation.id,
        record.conversation.has_read_card,
        record.conversation.next_message,
        summary=getattr(state, "note", "") or work.summary,
        denied=work.denied,
        work_exit_code=work.exit_code,
        work_is_done=work.is_done,
        changed_folder=work.changed_folder,
        attempts=tries.attempts,
        outages=tries.outages,
        interruptions=tries.interruptions,
        checks_passed=work.checks_passed,
        notes=tuple(warning.text for warning in work.warnings),
        is_recheck=getattr(state, "is_recheck", False),
        is_parked=isinstance(state, states.Waiting),
        not_before=(wait and wait.until) or 0,
        reason=reason or (wait and wait.text) or None,
        result=next((result for kind, result in _RESULTS.items() if isinstance(state, kind)), None),
        heard_until=record.conversation.comments_read_until,
        review=record.review,
        accepted_by=record.accepted_by,
        sent_back=getattr(state, "why", None),
        returned_for=getattr(state, "purpose", None) or Return.REWORK,
        rejections=tries.rejections,
        is_closed=isinstance(state, states.Closed),
    )
    if record.old_fields:
        job = Job.from_json(json.dumps(json.loads(job.to_json()) | record.old_fields))
    return replace(job, record=record)


def _order(spec: JobSpec) -> Order:
    about: dict[str, Any] = {}
    if spec.subjects:
        first = spec.subjects[0]
        about = {"subject": first.card_id, "work_start": first.start, "work_tip": first.tip}
        about |= {"work_branch": first.branch, "work_report": first.report}
    return Order(
        **{name: getattr(spec.card, name) for name in ("identifier", "title", "description", "criteria", "script")},
        **{name: getattr(spec.checkout, name) for name in ("project", "folder", "repository", "base", "recipe")},
        **vars(spec.claim),
        **vars(spec.agent),
        **about,
        predecessors=spec.predecessors,
        needs_base=spec.needs_base,
        merge_ref=spec.landing.merge_ref,
        opens_pull_request=spec.landing.method == "pull-request",
        accepted_by=spec.landing.accepted_by,
    )


def convert_rows(db: sqlite3.Connection) -> None:
    """Fill the tables of format 3 from ``old_jobs`` and ``old_waits``, as a part of the migration."""

    def read(job_id: str) -> Job | None:
        row = db.execute("SELECT body FROM old_jobs WHERE id = ?", (job_id,)).fetchone()
        try:
            return Job.from_json(row[0]) if row else None
        except (ValueError, KeyError, TypeError) as error:
            raise StateError(
                f"The job {job_id} in state.db cannot be read ({error!r}), so the database was left as it is. "
                "Restore it from a backup, or go back to the version of Meerkat that wrote it."
            ) from None

    for job_id, revoked, updated_at in db.execute("SELECT id, revoked, updated_at FROM old_jobs ORDER BY rowid"):
        if job := read(job_id):
            db.execute(
                """INSERT INTO jobs (id, identifier, lane, state, revision, revoked, updated_at, body)
                   VALUES (:id, :identifier, :lane, :state, 1, :revoked, :updated_at, :body)""",
                {**columns_of(upgrade(job, read(landing_id_of(job_id)))), "revoked": revoked, "updated_at": updated_at},
            )
    rows = db.execute("SELECT card_id, reason, is_passing, ends_with_retry FROM old_waits")
    JobTable(db).change_waits({}, {card: Wait(why, bool(passing), bool(retry)) for card, why, passing, retry in rows})
