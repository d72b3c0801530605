"""Session rows: which conversation worked on a card. They inform, and decide nothing."""

import uuid

from supervisor.board.refusals import refusal
from supervisor.board.routes.call import Call
from supervisor.foundation.vocabulary import Json

SESSION_STATUSES = ("running", "closed", "failed")


def register_session(call: Call) -> Json:
    body, task = call.body, call.task()
    seg, owner = _key(call)
    old = next(iter(call.store.sessions.matching(task_id=task.id, seg=seg, owner=owner)), {})
    row_id = old.get("id") or str(uuid.uuid4())
    session = {
        "id": row_id,
        "task_id": task.id,
        "seg": seg,
        "owner": owner,
        "owner_kind": body.trimmed("owner_kind") or old.get("owner_kind") or call.actor.kind,
        "session_id": body.trimmed("session_id") or call.session_id or old.get("session_id") or row_id,
        "phase": body.text("phase"),
        "pid": body.integer("pid"),
        "status": body.choice("status", SESSION_STATUSES, "running"),
        "ts": call.timestamp,
        "goal": body.text("goal") or old.get("goal"),
        "meta": body.mapping("meta") if "meta" in body else old.get("meta", {}),
    }
    call.store.sessions.save(session)
    changes = {"sessionId": session["session_id"], "seg": seg, "ownerKind": session["owner_kind"]}
    call.record("session_registered", task.id, changes | {"phase": session["phase"]})
    return {"session": session}


def close_session(call: Call) -> Json:
    task, sessions = call.task(), call.store.sessions
    if "id" in call.path:
        found = sessions.matching(task_id=task.id, id=call.path["id"])
    else:
        seg, owner = _key(call)
        found = sessions.matching(task_id=task.id, seg=seg, owner=owner)
    if not found:
        raise refusal("NOT_FOUND", f"{task.identifier} has no such session row.")
    session = found[0] | {"status": call.body.choice("status", ("closed", "failed"), "closed"), "ts": call.timestamp}
    sessions.save(session)
    call.record("session_closed", task.id, {"sessionId": session["session_id"], "status": session["status"]})
    return {"session": session}


def list_card_sessions(call: Call) -> Json:
    return {"sessions": call.store.sessions.matching(task_id=call.task().id)}


def list_sessions(call: Call) -> Json:
    filters = {name: call.query.text(name) for name in ("status", "owner", "owner_kind")}
    return {"sessions": call.store.sessions.matching(limit=call.query.number("limit", 200, low=1), **filters)}


def _key(call: Call) -> tuple[str, str]:
    seg = call.body.trimmed("seg") or call.seg or call.body.required("seg")
    return seg, call.body.trimmed("owner") or call.actor.display_name
