"""Changing a card's status: claim, heartbeat, move, reopen and deliver.

The order of the checks is part of the protocol, because a caller sees only the first that fails.
"""

from supervisor.board.model import Actor, Task
from supervisor.board.refusals import invalid, refusal
from supervisor.board.routes.call import Call
from supervisor.board.rules import acceptance, claims, reports
from supervisor.board.rules.claims import Claim
from supervisor.board.rules.transitions import AWAITING_REASONS, BLOCKED_REASONS, TRANSITIONS, check_transition, moved
from supervisor.board.rules.waits import is_answer
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Json, Status


def claim_task(call: Call) -> Json:
    task, claim = _claim(call, call.task(), check_blockers=call.body.flag("check_blockers"))
    return task.answer(status=task.status, reused=claim is Claim.REUSED, stole=claim is Claim.STOLEN)


def heartbeat(call: Call) -> Json:
    task = call.task()
    claims.check_heartbeat(task, call.actor)
    call.check_version(task)
    task.heartbeat_at = call.timestamp
    call.save(task)
    call.record("task_heartbeat", task.id, {"heartbeatAt": task.heartbeat_at})
    return task.answer()


def move_task(call: Call) -> Json:
    task = _move(call, call.task(), call.body.choice("to", TRANSITIONS))
    return task.answer(status=task.status)


def reopen_task(call: Call) -> Json:
    task = call.task()
    if not task.is_finished:
        message = f"{task.identifier} is {task.status}. Only a done or canceled card can be reopened."
        raise refusal("INVALID_TRANSITION", message, status=task.status)
    return _move(call, task, Status.TODO).answer(status=Status.TODO)


def deliver_task(call: Call) -> Json:
    task, sent = call.task(), call.body.fields.get("report")
    to, waived = call.body.choice("to", ("in_review", "done"), "in_review"), call.body.flag("no_report")
    if sent is not None and waived:
        raise invalid("no_report", "cannot be given together with a report")
    if sent is None and not waived:
        check_transition(task, to)
        _require_report_or_waiver(call, task)
    task = _move(call, task, to, None if sent is None else reports.parse_report(sent))
    report = call.store.reports.current(task)
    return task.answer(
        report=report, report_id=report and report["id"], round=task.delivery_round, status=to, waived=waived
    )


def _claim(call: Call, task: Task, *, check_blockers: bool = False) -> tuple[Task, Claim]:
    allow_steal = call.body.flag("allow_steal")
    claim = claims.decide_claim(task, call.actor, call.now, allow_steal=allow_steal)
    if claim is Claim.REUSED:
        return task, claim
    reason = call.body.reason() if claim is Claim.STOLEN and allow_steal else None
    if check_blockers:
        claims.check_blockers(task, call.store.tasks.predecessors(task))
    call.check_version(task)
    started = moved(task, Status.IN_PROGRESS, call.now) if task.status == Status.TODO else task
    after = claims.held_by(started, call.actor, call.now)
    call.save(after)
    loser = (task.holder or task.assignee) if claim is Claim.STOLEN else None
    changes = {"from": task.status, "to": after.status, "stoleFrom": loser and loser.id, "reason": reason}
    call.record("task_claimed", task.id, changes)
    if loser:
        why = reason or "its heartbeat had stopped"
        call.comment(task, "change", f"{call.actor.display_name} took this card from {loser.display_name}: {why}")
    return after, claim


def _move(call: Call, task: Task, to: str, report: Json | None = None) -> Task:
    body, delivers = call.body, to in DELIVERED_STATUSES
    waiver = body.reason() if body.flag("no_report") else None
    if waiver and not delivers:
        raise invalid("no_report", "applies only to a move to in_review or done")
    pause_reason = _pause_reason(call, to)
    check_transition(task, to)
    if (task.status, to) == (Status.TODO, Status.IN_PROGRESS):
        return _claim(call, task)[0]
    if task.is_finished:
        _check_reopening(call, task)
    if delivers:
        _check_gates(call, task, to, report, is_waived=bool(waiver))
    question_id = _ask(call, task) if to == Status.AWAITING else None
    call.check_version(task)

    after = moved(task, to, call.now, pause_reason)
    if to == Status.IN_PROGRESS and after.holder is None and not task.is_epic:
        # Blocked before anyone claimed it. In progress without a holder, it could never be claimed or kept alive.
        after = claims.held_by(after, call.actor, call.now)
    event, changes = "task_reopened" if task.is_finished else "task_moved", {"reason": body.trimmed("reason")}
    facts: Json = {"round": task.delivery_round, "deliveryRound": after.delivery_round}
    if report:
        event, after.report_latest_id = "task_delivered", _file_report(call, task, report)
        facts["reportId"] = after.report_latest_id
        call.record("report_written", task.id, facts)
    elif waiver:
        entry = {"round": task.delivery_round, "reason": waiver, "waived_at": call.timestamp, "actor_id": call.actor.id}
        event, after.waivers = "report_waived", [*task.waivers, entry]
    call.save(after)
    changes |= {
        "from": task.status,
        "to": to,
        "awaitingReason": after.awaiting_reason,
        "blockedReason": after.blocked_reason,
        "questionCommentId": question_id,
    }
    call.record(event, task.id, changes | facts)
    return after


def _pause_reason(call: Call, to: str) -> str | None:
    if to == Status.AWAITING:
        return call.body.choice("awaiting_reason", AWAITING_REASONS)
    if to == Status.BLOCKED and call.body.text("blocked_reason") is not None:
        return call.body.choice("blocked_reason", BLOCKED_REASONS)
    return None


def _check_reopening(call: Call, task: Task) -> None:
    call.body.reason()
    if twin := call.store.tasks.open_with_key(task.duplicate_key):
        message = f"{twin.identifier} is open and stands for the same work as {task.identifier}. Finish it first."
        raise refusal("IDEM_EXISTS", message, taskId=twin.id, identifier=twin.identifier)


def _check_gates(call: Call, task: Task, to: str, report: Json | None, *, is_waived: bool) -> None:
    store = call.store
    filed = store.reports.current(task)
    if to == Status.DONE:
        reviews = [acceptance.Review(card, store.reports.current(card)) for card in store.tasks.reviews(task)]
        judged = filed or (report and _author(call, report).as_author())
        acceptance.check_authority(task, call.actor, judged, reviews)
    acceptance.check_children(task, store.tasks.children(task))
    if to == Status.DONE:
        acceptance.check_coverage(task.acceptance, filed or report)
    if report is None:
        if to == Status.IN_REVIEW and not is_waived:
            _require_report_or_waiver(call, task)
        return
    if filed:
        message = f"{task.identifier} already has a report for round {task.delivery_round}."
        raise refusal("REPORT_APPEND_ONLY", message, round=task.delivery_round)
    reports.check_delivery(task, report)
    if task.review_of_id:
        acceptance.check_review_evidence(task, store.tasks.get(task.review_of_id), report)


def _require_report_or_waiver(call: Call, task: Task) -> None:
    rounds = [report["round"] for report in call.store.reports.of(task)]
    if task.delivery_round not in rounds and not task.waiver:
        message = f"{task.identifier} needs a report for round {task.delivery_round}, or no_report and a reason."
        raise refusal("REPORT_REQUIRED", message, round=task.delivery_round, existingRounds=rounds)


def _ask(call: Call, task: Task) -> str | None:
    """The id of the question for which the card will wait."""
    if question := call.body.trimmed("question"):
        return str(call.comment(task, "question", question)["id"])
    for comment in call.store.comments.of(task, newest_first=True):
        if comment["kind"] == "question":
            return str(comment["id"])
        if is_answer(comment):
            break
    if call.actor.is_human:
        return None
    raise refusal("QUESTION_REQUIRED", f"Say what {task.identifier} waits for: send a question with the move.")


def _author(call: Call, report: Json) -> Actor:
    named = report["author"]
    return call.store.actors.register(Actor.named(named["id"], named["kind"])) if named else call.actor


def _file_report(call: Call, task: Task, report: Json) -> int:
    record = {
        "task_id": task.id,
        "round": task.delivery_round,
        "seg": call.body.trimmed("seg") or report["seg"] or call.seg,
        "session_id": call.body.trimmed("session_id") or call.session_id,
        "conclusion": report["conclusion"],
        **reports.fitted(report),
        "leftovers": report["leftovers"],
        **_author(call, report).as_author(),
        "created_at": call.timestamp,
        "is_rollup": False,
    }
    return int(call.store.reports.add(record)["id"])
