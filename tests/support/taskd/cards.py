"""Projects, and creating, changing and listing cards."""

import re

from tests.support.taskd import rules
from tests.support.taskd.records import new_id, rows_of
from tests.support.taskd.routing import route
from tests.support.taskd.rules import FINISHED, PRIORITIES, is_text, one_of, require

DEFAULTS = {"title": "", "description": "", "priority": "medium", "kind": "task", "acceptance_mode": "auto"}
NULL_AT_FIRST = (
    "assignee_id assignee_kind reporter_id reporter_kind claimed_by claimed_kind claimed_at heartbeat_at "
    "report_latest_id report_waiver review_of_id review_of review_round parent_id awaiting_reason blocked_reason "
    "blocked_at archived_at agent_session thread_id thread_source source_path"
)


@route("GET", "/projects", "include_archived order_debug")
def list_projects(db, caller, query):
    return {"projects": [_counted(db, project) for project in db.projects.values()]}


@route("GET", "/projects/:id")
def get_project(db, caller, query, id):
    return {"project": _counted(db, db.projects[id]) if id in db.projects else None}


@route("POST", "/projects", "name id labels meta readme")
def create_project(db, caller, body):
    id, meta = body.get("id", new_id()), body.get("meta", {})
    require(is_text(body.get("name")), "a project needs a name")
    require(id not in db.projects, f"{id} exists", "ID_CONFLICT")
    prefix = meta.get("prefix", re.sub(r"[^A-Z0-9]+", "-", id.upper()).strip("-"))
    require(re.fullmatch(r"[A-Z0-9]{1,4}", prefix), f"{prefix} is no prefix")
    require(all(other["prefix"] != prefix for other in db.projects.values()), f"{prefix} is taken")
    db.projects[id] = {
        "id": id,
        "name": body["name"],
        "prefix": prefix,
        "labels": body.get("labels", []),
        "meta": meta,
        "readme": body.get("readme"),
        "task_count": None,
        "archived_at": None,
        **dict.fromkeys(("created_at", "updated_at"), db.now()),
    }
    db.record("project_created", None, caller, {})
    return {"project": db.projects[id]}


@route("PUT", "/projects/:id", "name id labels meta readme")
def ensure_project(db, caller, body, id):
    if created := id not in db.projects:
        create_project(db, caller, body | {"id": id})
    return {"project": _counted(db, db.projects[id]), "created": created}


def _counted(db, project):
    return project | {"task_count": sum(task["project_id"] == project["id"] for task in db.tasks.values())}


@route(
    "POST",
    "/tasks",
    "project_id title description status priority kind labels meta identifier source_path assignee assignee_kind "
    "assignee_id reporter reporter_kind reporter_id force_create target idem allow_dup acceptance_mode review_of "
    "review_round parent",
)
def create_task(db, caller, body):
    require(is_text(body.get("project_id")), "a card needs a project")
    require(body["project_id"] in db.projects, "there is no such project", "NOT_FOUND")
    fields = {name: body.get(name, default) for name, default in (DEFAULTS | {"labels": [], "meta": {}}).items()}
    rules.check_fields(fields, db.is_latest)
    criteria = rules.texts(fields["meta"].get("acceptance", []), 60)
    status = body.get("status", "todo")
    require(status not in ("in_review", "done"), "a new card has no report", "REPORT_REQUIRED")
    one_of("status", status, ("todo", "backlog", *(() if fields["kind"] == "epic" else ("blocked", "canceled"))))
    fields |= _people(db, body) | _review_fields(db, body)

    parts = fields.get("assignee_id"), fields.get("review_of_id") or body.get("parent"), body.get("target")
    key = body.get("idem") or ((*parts, fields["kind"]) if any(parts) else None)
    if key and body.get("allow_dup") is not True:
        for task in db.tasks.values():
            if db.keys[task["id"]] == key and task["status"] not in FINISHED:
                return db.answer(task)

    task = {
        **dict.fromkeys(NULL_AT_FIRST.split()),
        **dict.fromkeys(("status_changed_at", "created_at", "updated_at"), db.now()),
        **fields,
        "id": new_id(),
        "identifier": _identifier(db, body),
        "project_id": body["project_id"],
        "title": fields["title"].strip(),
        "status": status,
        "role": "review" if "review_of" in body else fields["kind"],
        "meta": fields["meta"] | ({"target": body["target"]} if "target" in body else {}),
        "acceptance": list(criteria),
        "acceptance_revision": int(bool(criteria)),
        "sort_order": 0,
        "delivery_round": 1,
        "version": 1,
    }
    db.tasks[task["id"]], db.keys[task["id"]] = task, key
    db.record("task_created", task, caller, {name: task[name] for name in ("identifier", "status", "priority")})
    return db.answer(task)


def _identifier(db, body):
    project = db.projects[body["project_id"]]
    taken = [task["identifier"] for task in db.tasks.values() if task["project_id"] == project["id"]]
    identifier = body.get("identifier", f"{project['prefix']}-{len(taken) + 1:04}")
    require(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", identifier), f"{identifier} is no identifier")
    require(identifier not in taken, f"{identifier} is taken", "IDENTIFIER_CONFLICT")
    return identifier


def _people(db, body):
    fields = {}
    for part, usual in (("assignee", "agent"), ("reporter", "human")):
        kind = body.get(f"{part}_kind", usual)
        if f"{part}_id" in body:
            require(row := db.actors.get(body[f"{part}_id"]), f"there is no such {part}", "NOT_FOUND")
        elif part in body:
            row = db.actor(body[part], kind, force=body.get("force_create") is True)
        else:
            continue
        fields |= {f"{part}_id": row["id"], f"{part}_kind": kind}
    return fields


def _review_fields(db, body):
    if "review_of" not in body:
        require(body.get("kind") != "review", "a review needs its original", "REVIEW_CARD_MARKER_INVALID")
        return {}
    original = db.task(body["review_of"])
    require(original["role"] != "review", "a review is not reviewed")
    state = original["status"], original["delivery_round"]
    require(state == ("in_review", body.get("review_round")), f"the original is {state}")
    return {"review_of_id": original["id"], "review_of": original["identifier"], "review_round": body["review_round"]}


@route(
    "PATCH",
    "/tasks/:ref",
    "title description priority kind labels meta assignee reporter force_create acceptance acceptance_revision "
    "acceptance_mode reason if_version",
)
def patch_task(db, caller, body, ref):
    task = db.task(ref)
    fields = {name: body[name] for name in (*DEFAULTS, "labels", "meta") if name in body}
    rules.check_fields(task | fields, db.is_latest)
    fields |= _people(db, body)
    if "meta" in fields:
        fields["meta"] = task["meta"] | fields["meta"]
    if "title" in fields:
        fields["title"] = fields["title"].strip()
    if "acceptance" in body:
        require(task["status"] not in ("in_review", *FINISHED), "the criteria are locked", "ACCEPTANCE_LOCKED")
        revision = task["acceptance_revision"]
        require(body.get("acceptance_revision", revision) == revision, "they changed", "ACCEPTANCE_STALE_REVISION")
        fields["acceptance"] = rules.texts(task["acceptance"] + rules.texts(body["acceptance"], 64), 64)
        fields["acceptance_revision"] = revision + 1
    require(fields, "nothing would change")
    is_new_mode = fields.get("acceptance_mode", task["acceptance_mode"]) != task["acceptance_mode"]
    require(rules.has_reason(body) or not is_new_mode, "a change of the acceptance mode needs a reason")
    rules.check_version(task, body)
    db.change(task, **fields)
    names = [re.sub(r"_(.)", lambda letter: letter[1].upper(), name) for name in fields]
    db.record("task_updated", task, caller, {"fields": names})
    return db.answer(task)


@route("GET", "/tasks/:ref")
def get_task(db, caller, query, ref):
    return db.answer(db.task(ref), attachments=[])


@route(
    "GET",
    "/tasks",
    "project_id status assignee assignee_id kind label target meta parent review_of include_archived limit offset "
    "order_debug",
)
def list_tasks(db, caller, query):
    require(not {"assignee", "assignee_id"} <= query.keys(), "name the assignee once")
    statuses = [one_of("status", status, tuple(rules.MOVES)) for status in query.get("status", rules.MOVES)]
    wanted = {name: query.one(name) for name in ("project_id", "assignee_id", "kind") if name in query}
    wanted |= {f"{name}_id": db.task(query.one(name))["id"] for name in ("parent", "review_of") if name in query}
    if "assignee" in query:
        wanted["assignee_id"] = (db.actor_named(query.one("assignee")) or {"id": "nobody"})["id"]
    pairs = [pair.partition("=")[::2] for pair in query.get("meta", ())]
    pairs += [("target", target) for target in query.get("target", ())]
    found = [
        task
        for task in _in_order(db)
        if task["status"] in statuses
        and all(task[name] == value for name, value in wanted.items())
        and all(task["meta"].get(name) == value for name, value in pairs)
        and set(query.get("label", ())) <= set(task["labels"])
    ]
    return {"tasks": [db.wire(task) for task in found[query.number("offset", 0) :][: query.number("limit", 200)]]}


def _in_order(db):
    """By tier and priority. The real weights also shift with the clock, so no client may count on the rest."""

    def rank(task):
        tiers = {"in_progress": 0, "todo": int(bool(db.blockers(task))), "blocked": 1, "in_review": 2, "awaiting": 2}
        return tiers.get(task["status"], 3), -PRIORITIES.index(task["priority"]), task["status_changed_at"]

    return sorted(db.tasks.values(), key=rank)


@route("GET", "/tasks/candidates", "assignee include_unassigned stale order_debug")
def list_candidates(db, caller, query):
    require(is_text(query.one("assignee")), "name an assignee")
    asker = (db.actor_named(query.one("assignee")) or {"id": "nobody"})["id"]

    def reason(task):
        if task["status"] == "todo":
            is_free = task["assignee_id"] is None and query.is_on("include_unassigned")
            return "ready" if task["assignee_id"] == asker else "unassigned" if is_free else None
        if task["status"] != "in_progress" or not query.is_on("stale"):
            return None
        silence = db.minutes_since(task["heartbeat_at"])
        return "stale_same" if task["claimed_by"] == asker and silence > 30 else "stale_any" if silence > 360 else None

    shared = ("id", "identifier", "title", "status", "priority", "created_at", "meta", "review_of", "review_round")
    rows = [
        {name: task[name] for name in shared}
        | {"project": task["project_id"], "sort": 0, "target": task["meta"].get("target"), "reason": why}
        for task in _in_order(db)
        if task["role"] != "epic" and not db.blockers(task) and (why := reason(task))
    ]
    return {"candidates": sorted(rows, key=lambda row: {"ready": 0, "unassigned": 1}.get(row["reason"], 2))}


@route("POST", "/export", "ref project_id include_archived")
def export(db, caller, body):
    tasks = [db.task(body["ref"])] if "ref" in body else db.tasks.values()
    cards = [
        {"identifier": task["identifier"], "task_id": task["id"], "markdown": _markdown(db, task)}
        for task in tasks
        if body.get("project_id", task["project_id"]) == task["project_id"]
    ]
    return {"cards": cards}


def _markdown(db, task):
    front = [f"id: {task['identifier']}", *(f"{name}: {task[name]}" for name in ("title", "status", "priority"))]
    comments = [
        f"- {row['created_at']} {row['kind']} {row['author']['display_name']}: " + row["body"].replace("\n", "\\n")
        for row in rows_of(task, db.comments)
    ]
    parts = {
        "Background": [task["description"]],
        "Acceptance": [f"- {criterion}" for criterion in task["acceptance"]],
        "Comments": comments,
        "Sessions": [f"- {row['seg']} {row['owner']} {row['status']}" for row in rows_of(task, db.sessions.values())],
        "Report": [f"### Round {row['round']}\n{row['conclusion']}" for row in rows_of(task, db.reports)],
    }
    sections = ["\n".join([f"\n## {heading}\n", *lines]) for heading, lines in parts.items()]
    return "\n".join(["---", *front, "---", *sections]) + "\n"


@route("GET", "/sla", "card period leader limit trail_limit")
def sla(db, caller, query):
    """It never has a breach."""
    require(1 <= query.number("period", 300) <= 86_400, "the period is out of range")
    flags = {"board_truncated": False, "trails_truncated": False}
    return {"generated_at": db.now(), **flags, "warnings": [], "config": {"version": 1, "rows": {}}, "alerts": []}
