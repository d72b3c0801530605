"""Looking at cards: one, a page, the candidates for a worker, their reports, briefs and history."""

from supervisor.board.inputs import MAX_INTEGER, one_of
from supervisor.board.model import Task, actor_id
from supervisor.board.refusals import invalid
from supervisor.board.routes.call import Call
from supervisor.board.rules.brief import render_brief
from supervisor.board.rules.ordering import candidate_order, candidate_reason
from supervisor.board.rules.transitions import TRANSITIONS
from supervisor.foundation.vocabulary import Json


def get_task(call: Call) -> Json:
    return call.task().answer(attachments=[])


def list_tasks(call: Call) -> Json:
    query, tasks = call.query, call.store.tasks
    assignee, parent, original = query.text("assignee"), query.text("parent"), query.text("review_of")
    if assignee and query.text("assignee_id"):
        raise invalid("assignee", "cannot be given together with assignee_id")
    meta = [pair.partition("=") for pair in query.every("meta") + [f"target={to}" for to in query.every("target")]]
    if not all(key and equals for key, equals, _ in meta):
        raise invalid("meta", "must be key=value")
    page = tasks.page(
        {
            "project_id": query.text("project_id"),
            "kind": query.text("kind"),
            "assignee_id": actor_id(assignee) if assignee else query.text("assignee_id"),
            "parent_id": parent and tasks.get(parent).id,
            "review_of_id": original and tasks.get(original).id,
        },
        statuses=[one_of("status", status, TRANSITIONS) for status in query.every("status")],
        labels=query.every("label"),
        meta=[(key, value) for key, _, value in meta],
        limit=query.number("limit", 200, low=1),
        offset=query.number("offset", 0),
    )
    return {"tasks": [task.wire() for task in page]}


def read_digest(call: Call) -> Json:
    tasks, limit, offset = call.store.tasks, call.query.number("limit", MAX_INTEGER), call.query.number("offset", 0)
    counts = tasks.counts()
    outlines = [outline for status in counts for outline in tasks.outlines(status, limit, offset)]
    return {"counts": counts, "tasks": [*outlines, *(review.wire() for review in tasks.queued_reviews(limit))]}


def search_tasks(call: Call) -> Json:
    """The digest of the cards that have every word, or that ``ids`` names."""
    body, tasks = call.body, call.store.tasks
    found = tasks.search([word.casefold() for word in body.texts("words")], body.text("project_id"), body.texts("ids"))
    limit, offset = body.integer("limit"), body.integer("offset") or 0
    outlines = tasks.outlines_at([place for places in found.values() for place in places[offset:][:limit]])
    reviews = (review.wire() for review in tasks.queued_reviews(MAX_INTEGER if limit is None else limit))
    return {"counts": {status: len(places) for status, places in found.items()}, "tasks": [*outlines, *reviews]}


def list_candidates(call: Call) -> Json:
    if not (name := call.query.text("assignee")):
        raise invalid("assignee", "must be given")
    worker_id = actor_id(name)
    cards = call.store.tasks.unblocked(
        worker_id, unassigned=call.query.flag("include_unassigned"), in_progress=call.query.flag("stale")
    )
    offers = [
        (candidate_order(task, reason, successors, call.now), _candidate(task, reason))
        for task, successors in cards
        if (reason := candidate_reason(task, worker_id, call.now))
    ]
    return {"candidates": [candidate for _, candidate in sorted(offers, key=lambda offer: offer[0])]}


def list_reports(call: Call) -> Json:
    return {"reports": call.store.reports.of(call.task())}


def list_activities(call: Call) -> Json:
    query, of_card = call.query, {"task_id": call.task().id} if "ref" in call.path else {}
    activities = call.store.activities.after(
        query.number("after", 0),
        query.number("limit", 200, low=1, high=1000),
        task_id=of_card.get("task_id"),
        newest_first=query.newest_first(),
    )
    return {**of_card, "activities": activities}


def export_card(call: Call) -> Json:
    store = call.store
    task = store.tasks.get(call.body.required("ref"))
    markdown = render_brief(
        task,
        parent=store.tasks.get(task.parent_id) if task.parent_id else None,
        predecessors=store.tasks.predecessors(task),
        comments=store.comments.of(task),
        sessions=store.sessions.matching(task_id=task.id),
        reports=store.reports.of(task),
    )
    return {"cards": [{"identifier": task.identifier, "task_id": task.id, "markdown": markdown}]}


def _candidate(task: Task, reason: str) -> Json:
    copied = ("id", "identifier", "title", "status", "priority", "created_at", "meta", "review_of", "review_round")
    return {name: getattr(task, name) for name in copied} | {
        "project": task.project_id,
        "sort": 0,
        "target": task.meta.get("target"),
        "reason": reason,
        "assignee": task.assignee and task.assignee.display_name,
        "assignee_id": task.assignee and task.assignee.id,
        "assignee_kind": task.assignee and task.assignee.kind,
    }
