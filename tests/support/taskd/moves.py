"""Claims, moves and deliveries. Every check comes before the first write, so a refusal changes nothing."""

from tests.support.taskd import rules
from tests.support.taskd.records import new_id, rows_of
from tests.support.taskd.routing import route
from tests.support.taskd.rules import FINISHED, has_reason, is_text, one_of, require

NO_LOCK = dict.fromkeys(("claimed_by", "claimed_kind", "claimed_at", "heartbeat_at"))


@route("POST", "/tasks/:ref/claim", "check_blockers if_version allow_steal reason")
def claim(db, caller, body, ref):
    task = db.task(ref)
    status, silence = task["status"], db.minutes_since(task["heartbeat_at"])
    require(status in ("todo", "in_progress"), f"the card is {status}", "INVALID_TRANSITION")
    is_held = status == "in_progress"
    require(task["claimed_by"] or not is_held, "nobody holds it", "EXECUTION_STATE_CORRUPT")
    if is_held and silence <= 360:
        require(task["claimed_by"] == caller["id"], "another holds it", "EXECUTION_ACTIVE")
        if silence <= 10:
            return db.answer(task, status=status, reused=True, stole=False)
        stole = False
    else:
        stole = _check_claimant(task, caller, body) or is_held
    blockers = db.blockers(task) if body.get("check_blockers") is True else []
    require(not blockers, "a predecessor is open", "BLOCKED_BY_PREDECESSOR", blockers=blockers)
    rules.check_version(task, body)

    db.change(
        task, **_lock(db, caller), **({} if is_held else {"status": "in_progress", "status_changed_at": db.now()})
    )
    db.record("task_claimed", task, caller, {"from": status, "to": "in_progress"})
    _follow_child(db, task)
    if stole:
        add_comment(db, caller, task, {"body": "The card was taken over.", "kind": "change"})
    return db.answer(task, status="in_progress", reused=False, stole=stole)


def _check_claimant(task, caller, body):
    """Return whether the card is taken from its assignee."""
    require(task["role"] != "epic", "nobody claims an epic", "not_claimable")
    is_anothers = task["assignee_id"] not in (None, caller["id"])
    may_steal = body.get("allow_steal") is True and has_reason(body)
    require(may_steal or not is_anothers, "it is assigned to another", "not_assignee")
    return is_anothers


def _lock(db, caller):
    return {
        "claimed_by": caller["id"],
        "claimed_kind": caller["kind"],
        "claimed_at": db.now(),
        "heartbeat_at": db.now(),
    }


@route("POST", "/tasks/:ref/heartbeat")
def heartbeat(db, caller, body, ref):
    task = db.task(ref)
    require(task["status"] == "in_progress", "it is not in progress", "INVALID_TRANSITION", status=task["status"])
    require(task["claimed_by"] == caller["id"], "another holds it", "EXECUTION_ACTIVE")
    db.change(task, heartbeat_at=db.now())
    db.record("task_heartbeat", task, caller, {"heartbeatAt": task["heartbeat_at"]})
    return db.answer(task)


@route("POST", "/tasks/:ref/move", "to if_version reason no_report allow_steal awaiting_reason question blocked_reason")
def move(db, caller, body, ref):
    task = db.task(ref)
    _check_move(db, caller, task, body, db.report_of(task))
    if body["to"] == "awaiting" and "question" in body:
        add_comment(db, caller, task, {"body": body["question"], "kind": "question"})
    enter(db, caller, task, body, "task_reopened" if task["status"] in FINISHED else "task_moved")
    return db.answer(task, status=task["status"])


@route("POST", "/tasks/:ref/deliver", "report to if_version seg session_id no_report reason")
def deliver(db, caller, body, ref):
    task, body, is_waived = db.task(ref), {"to": "in_review"} | body, body.get("no_report") is True
    this_round, report = task["delivery_round"], None
    require(("report" in body) != is_waived, "send a report or waive it", "REPORT_REQUIRED", round=this_round)
    if not is_waived:
        rules.check_report_shape(body["report"])
        rules.check_delivery(task, body["report"])
        report = _report_row(db, caller, task, body)
    _check_move(db, caller, task, body, report)
    if report:
        require(not db.report_of(task), "this round has its report", "REPORT_APPEND_ONLY")
        db.reports.append(report)
        task["report_latest_id"] = report["id"]
        db.record("report_written", task, caller, {"round": this_round, "reportId": report["id"]})
    enter(db, caller, task, body, "task_delivered")
    outcome = {"report": report, "report_id": report and report["id"], "round": this_round, "waived": is_waived}
    return db.answer(task, status=task["status"], **outcome)


@route("GET", "/tasks/:ref/reports")
def list_reports(db, caller, query, ref):
    return {"reports": rows_of(db.task(ref), db.reports)}


def _report_row(db, caller, task, body):
    report = body["report"]
    author = db.actor(report["author"]["id"], report["author"]["kind"]) if "author" in report else caller
    return {
        **{name: report.get(name) for name in ("conclusion", "acceptance", "evidence", "leftovers")},
        **{name: body.get(name) for name in ("seg", "session_id")},
        **_authorship(db, author, task),
        "id": len(db.reports) + 1,
        "round": task["delivery_round"],
        "evidence_truncated": False,
        "is_rollup": False,
    }


def _check_move(db, caller, task, body, report):
    """The order decides which of several faults a caller hears of."""
    to, is_waived = one_of("to", body.get("to"), tuple(rules.MOVES)), body.get("no_report") is True
    require(has_reason(body) or not is_waived, "a waiver needs a reason")
    if to == "awaiting":
        one_of("awaiting_reason", body.get("awaiting_reason"), rules.AWAITING_REASONS)
    one_of("blocked_reason", body.get("blocked_reason", "clarify"), rules.BLOCKED_REASONS)
    rules.check_transition(task, to, db.is_latest)
    require(has_reason(body) or task["status"] not in FINISHED, "reopening needs a reason")
    if to == "awaiting" and caller["kind"] != "human":
        last_kinds = [row["kind"] for row in rows_of(task, db.comments)[-1:]]
        has_question = is_text(body["question"]) if "question" in body else last_kinds == ["question"]
        require(has_question, "what is the question?", "QUESTION_REQUIRED")
    if to == "done":
        _check_authority(db, caller, task)
    require(to not in ("in_review", "done") or not db.has_open_children(task), "a child is open", "CHILDREN_OPEN")
    if to == "done":
        rules.check_coverage(task, report)
    if (task["status"], to) == ("todo", "in_progress"):
        _check_claimant(task, caller, body)
    if to == "in_review":
        rounds = {
            "round": task["delivery_round"],
            "existingRounds": [row["round"] for row in rows_of(task, db.reports)],
        }
        require(report or is_waived, "this round has no report", "REPORT_REQUIRED", **rounds)
    if to == "done" and task["role"] != "review" and task["acceptance_mode"] != "off":
        _check_approval(db, task)
    rules.check_version(task, body)


def _reviews(db, task):
    key = task["id"], task["delivery_round"]
    reviews = [each for each in db.tasks.values() if (each["review_of_id"], each["review_round"]) == key]
    return [review for review in reviews if review["status"] != "canceled"]


def _check_authority(db, caller, task):
    is_review = task["role"] == "review"
    if caller["kind"] == "human" or (task["acceptance_mode"] == "off" and not is_review):
        return
    require(is_review or task["acceptance_mode"] == "auto", "only a human closes it", "ACCEPTANCE_FORBIDDEN")
    verdicts = filter(rules.verdict_of, map(db.report_of, [task] if is_review else _reviews(db, task)))
    is_author = any(verdict["author_id"] == caller["id"] for verdict in verdicts)
    require(not is_author, "the verdict's author does not close it", "ACCEPTANCE_FORBIDDEN")


def _check_approval(db, task):
    require(reviews := _reviews(db, task), "this round has no review", "REVIEW_REQUIRED")
    is_approved = any(
        rules.is_approval(db.report_of(review), task["acceptance"] + review["acceptance"]) for review in reviews
    )
    require(is_approved, "no review of this round approves", "REVIEW_PENDING")
    is_open = any(review["status"] != "done" for review in reviews)
    require(task["acceptance_mode"] != "human" or not is_open, "a review is still open", "REVIEW_PENDING")


def enter(db, caller, task, body, event):
    status, to = task["status"], body["to"]
    fields = {"status": to, "status_changed_at": db.now()}
    fields |= {f"{name}_reason": body.get(f"{name}_reason") if to == name else None for name in ("awaiting", "blocked")}
    if to == "blocked":
        fields["blocked_at"] = db.now()
    if to in ("todo", "backlog", *FINISHED):
        fields |= NO_LOCK
    if (status, to) == ("todo", "in_progress"):
        fields |= _lock(db, caller)
        event = "task_claimed"
    if to == "in_review" and body.get("no_report") is True:
        fields["report_waiver"] = {"round": task["delivery_round"], "reason": body["reason"], "waived_at": db.now()}
        db.waivers.append((task["id"], fields["report_waiver"] | {"actor_id": caller["display_name"]}))
        event = "report_waived"
    if status in FINISHED or (status == "in_review" and to in ("in_progress", "blocked")):
        # A write of its own, since a client may not count on the version rising by one.
        db.change(task, delivery_round=task["delivery_round"] + 1)
    db.change(task, **fields)
    db.record(event, task, caller, {"from": status, "to": to, "deliveryRound": task["delivery_round"]})
    _follow_child(db, task)


def _follow_child(db, child):
    """An epic starts with its first child, and goes to review with its last.

    The protocol does not say that the rollup answers the epic's own criteria, so here it does not.
    """
    if not (epic := db.tasks.get(child["parent_id"])) or epic["status"] not in ("todo", "in_progress"):
        return
    board = db.actor("Board", "system", force=True)
    children = [db.tasks[edge["target"]] for edge in db.edges("parent", source=epic["id"])]
    done = [each for each in children if each["status"] == "done"]
    if (child["status"], epic["status"]) == ("in_progress", "todo"):
        db.change(epic, status="in_progress", status_changed_at=db.now())
        db.record("epic_auto_start", epic, board, {})
    elif done and not db.has_open_children(epic):
        items = [{"text": each["title"], "status": "met", "ref": each["identifier"]} for each in done]
        report = {"conclusion": "The children are finished.", "acceptance": items, "evidence": []}
        db.reports.append(_report_row(db, board, epic, {"report": report}) | {"is_rollup": True})
        enter(db, board, epic, {"to": "in_review"}, "task_delivered")


def add_comment(db, caller, task, body):
    require(is_text(body.get("body")), "a comment needs a body")
    comment = {
        **_authorship(db, caller, task),
        "id": new_id(),
        "body": body["body"],
        "kind": one_of("kind", body.get("kind"), rules.COMMENT_KINDS),  # the default is not known, so there is none
        "refs": rules.texts(body.get("refs", []), 64),
        "agent_session": body.get("agent_session"),
        "version": 1,
    }
    db.comments.append(comment)
    db.record("comment_added", task, caller, {"commentId": comment["id"], "kind": comment["kind"]})
    return comment


def _authorship(db, author, task):
    names = {"author": db.actors[author["id"]], "author_id": author["id"], "author_kind": author["kind"]}
    return {"task_id": task["id"], "created_at": db.now(), **names}
