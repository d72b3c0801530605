"""What hangs on a card: comments, relations and session rows."""

from tests.support.taskd.moves import add_comment, enter
from tests.support.taskd.records import new_id, rows_of
from tests.support.taskd.routing import route
from tests.support.taskd.rules import SESSION_STATUSES, is_text, one_of, require

MOST_LINKS = 8


@route("POST", "/tasks/:ref/comments", "body kind refs agent_session")
def comment(db, caller, body, ref):
    task = db.task(ref)
    added = add_comment(db, caller, task, body)
    if task["status"] == "awaiting" and caller["kind"] == "human":
        enter(db, caller, task, {"to": "todo"}, "task_resumed")
    return {"comment": added}


@route("GET", "/tasks/:ref/comments", "kind limit order after")
def list_comments(db, caller, query, ref):
    step = -1 if one_of("order", query.one("order", "asc"), ("asc", "desc")) == "desc" else 1
    rows = [
        row
        for row in rows_of(db.task(ref), db.comments)
        if row["created_at"] > query.one("after", "") and query.one("kind") in (None, row["kind"])
    ]
    return {"comments": rows[::step][: query.number("limit", 500)]}


@route("POST", "/tasks/:ref/relations", "type target force origin")
def relate(db, caller, body, ref):
    type = one_of("type", body.get("type"), ("blocks", "parent", "related"))
    source, target = db.task(ref), db.task(body.get("target"))
    ends = {"source": source["id"], "target": target["id"]}
    require(source is not target, "both ends are one card", "SELF_REFERENCE")
    require(source["project_id"] == target["project_id"], "they are in two projects", "CROSS_PROJECT_RELATION")
    require(not db.edges(type, **ends), "they are linked already", "RELATION_DUPLICATE")
    if type != "related":
        before, after = _levels(db, type, source, "target", "source"), _levels(db, type, target, "source", "target")
        require(all(source["id"] not in level for level in after), "that closes a cycle", "RELATION_CYCLE")
        # The limit may be meant for parents alone. This is the harsher reading, in links.
        require(len(before) + len(after) - 1 <= MOST_LINKS, "the chain is too long", "CHAIN_TOO_LONG")
    if type == "parent":
        require(source["role"] == "epic" and target["role"] != "review", "no such parent", "RELATION_DIRECTION_INVALID")
        require(not target["parent_id"], "it has a parent", "SINGLE_PARENT_VIOLATION")
        require(len(db.edges(type, source=source["id"])) < MOST_LINKS, "too many children", "FANIN_TOO_HIGH")
        target["parent_id"] = source["id"]
    relation = {"id": len(db.relations) + 1, "type": type, **ends, "origin": body.get("origin"), "created_at": db.now()}
    db.relations.append(relation)
    db.record("relation_added", target, caller, {"relationId": relation["id"], "type": type, **ends})
    return {"relation": relation}


def _levels(db, type, task, near, far):
    """The card's id, then the ids one link away, and so on."""
    levels = [{task["id"]}]
    while reached := {edge[far] for edge in db.edges(type) if edge[near] in levels[-1]}:
        levels.append(reached)
    return levels


@route("GET", "/tasks/:ref/relations")
def list_relations(db, caller, query, ref):
    task = db.task(ref)
    lineage = [id for level in _levels(db, "parent", task, "target", "source") for id in level]
    return {
        "task_id": task["id"],
        "relations": [edge for edge in db.relations if task["id"] in (edge["source"], edge["target"])],
        "children": db.edges("parent", source=task["id"]),
        "ancestors": [edge for id in lineage for edge in db.edges("parent", target=id)],
        "blocked_by": db.edges("blocks", target=task["id"]),
        "blocks": db.edges("blocks", source=task["id"]),
        "parent_chain": lineage[1:],
    }


@route("POST", "/tasks/:ref/sessions", "seg owner owner_kind session_id phase pid status goal meta")
def put_session(db, caller, body, ref):
    task = db.task(ref)
    for name in ("seg", "owner_kind", "session_id"):
        require(is_text(body.get(name)), f"a session row needs {name}")
    row = {"owner": caller["display_name"], "phase": None, "pid": None, "status": "running", "meta": {}} | body
    one_of("status", row["status"], SESSION_STATUSES)
    key = task["id"], row["seg"], row["owner"]
    earlier = db.sessions.get(key, {"id": new_id(), "task_id": task["id"], "goal": None})
    db.sessions[key] = row = earlier | row | {"ts": db.now()}
    db.record("session_registered", task, caller, {"sessionId": row["session_id"], "seg": row["seg"]})
    return {"session": row}


@route("POST", "/tasks/:ref/sessions/:id/close", "status")
def close_session(db, caller, body, ref, id):
    task = db.task(ref)
    row = next((row for row in rows_of(task, db.sessions.values()) if row["id"] == id), None)
    require(row, "there is no such row", "NOT_FOUND")
    row["status"] = one_of("status", body.get("status", "closed"), SESSION_STATUSES)
    db.record("session_closed", task, caller, {"sessionId": row["session_id"], "status": row["status"]})
    return {"session": row}


@route("GET", "/tasks/:ref/sessions")
def sessions_of_task(db, caller, query, ref):
    return {"sessions": rows_of(db.task(ref), db.sessions.values())}


@route("GET", "/sessions", "status owner owner_kind limit")
def list_sessions(db, caller, query):
    wanted = [(name, query.one(name)) for name in query if name != "limit"]
    rows = [row for row in db.sessions.values() if all(row[name] == value for name, value in wanted)]
    return {"sessions": rows[: query.number("limit", 100)]}
