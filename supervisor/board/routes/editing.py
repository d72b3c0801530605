"""Creating a card, and changing everything about it but its status."""

import json
import re
import uuid
from dataclasses import replace
from itertools import count

from supervisor.board.inputs import Body
from supervisor.board.model import Actor, Task, actor_id, fold
from supervisor.board.refusals import invalid, refusal
from supervisor.board.routes.call import Call
from supervisor.board.rules.acceptance import check_reviewable, distinct_criteria
from supervisor.board.rules.reports import MAX_ITEMS
from supervisor.board.rules.transitions import TRANSITIONS, check_initial_status
from supervisor.foundation.vocabulary import ACCEPTANCE_MODES, MAX_CRITERIA, PRIORITIES, Json, Status

KINDS = ("task", "epic", "review")
_DEFAULT_ACTOR_KIND = {"assignee": "agent", "reporter": "human"}
_ROUTING_FIELDS = {"assignee", "assignee_id", "reporter", "reporter_id"}
# What an edit can change, under the names that its event gives them.
_EVENT_NAMES = {
    **{name: [name] for name in ("title", "description", "priority", "kind", "labels", "meta", "acceptance")},
    "acceptance_mode": ["acceptanceMode"],
    "assignee": ["assigneeId", "assigneeKind"],
    "reporter": ["reporterId", "reporterKind"],
}


def create_task(call: Call) -> Json:
    body, store = call.body, call.store
    project_id, meta = body.required("project_id"), body.mapping("meta")
    if not store.projects.exists(project_id):
        raise refusal("NOT_FOUND", f"There is no project {project_id}. Create it first.", id=project_id)
    original = store.tasks.get(ref) if (ref := body.trimmed("review_of")) else None
    criteria = distinct_criteria(Body(meta).texts("acceptance"), MAX_CRITERIA)
    status = body.choice("status", TRANSITIONS, "todo")
    task = Task(
        id=str(uuid.uuid4()),
        identifier="",
        project_id=project_id,
        title=body.required("title"),
        description=body.text("description") or "",
        status=status,
        priority=body.choice("priority", PRIORITIES, "medium"),
        kind=body.choice("kind", KINDS, "review" if original else "task"),
        labels=body.labels(),
        meta=meta | ({"target": target} if (target := body.trimmed("target")) else {}),
        assignee=_named_actor(call, "assignee"),
        reporter=_named_actor(call, "reporter") or call.actor,
        acceptance=criteria,
        acceptance_revision=1 if criteria else 0,
        acceptance_mode=body.choice("acceptance_mode", ACCEPTANCE_MODES, "off" if original else "auto"),
        review_round=body.integer("review_round"),
        blocked_at=call.timestamp if status == Status.BLOCKED else None,
        source_path=body.text("source_path"),
        status_changed_at=call.timestamp,
        created_at=call.timestamp,
        updated_at=call.timestamp,
    )
    check_initial_status(task)
    if original:
        task.review_of_id, task.review_of = original.id, original.identifier
        task.kind = "review" if task.kind == "task" else task.kind  # older clients create reviews as tasks
    _check_review_marks(task)
    task.duplicate_key = _duplicate_key(call, task)
    # Before the original is checked: a repeated create must succeed even if the original has moved on since.
    if twin := store.tasks.open_with_key(task.duplicate_key):
        return twin.answer()
    if original:
        task.review_round = original.delivery_round if task.review_round is None else task.review_round
        check_reviewable(original, task.review_round)
    task.identifier = _identifier(call, project_id, original)
    store.tasks.save(task)
    changes = {"identifier": task.identifier, "status": status, "priority": task.priority, "idem": body.text("idem")}
    call.record("task_created", task.id, changes)
    return task.answer()


def patch_task(call: Call) -> Json:
    body, task = call.body, call.task()
    if "status" in body:
        raise refusal("INVALID_TRANSITION", "A patch cannot change the status. Use the move route.")
    if "review_of" in body or "review_round" in body:
        raise refusal("REVIEW_OF_IMMUTABLE", "What a card reviews is fixed when it is created.")
    if not body.fields.keys() & {*_EVENT_NAMES, *_ROUTING_FIELDS, "acceptance_drop"}:
        raise invalid("The body", "must hold a field to change")
    edited = replace(
        _routed(call, task),
        title=body.required("title") if "title" in body else task.title,
        description=(body.text("description") or "") if "description" in body else task.description,
        priority=body.choice("priority", PRIORITIES, task.priority),
        kind=body.choice("kind", KINDS, task.kind),
        labels=body.labels() if "labels" in body else task.labels,
        meta=task.meta | body.mapping("meta"),
        acceptance=_revised_criteria(call, task),
        acceptance_mode=body.choice("acceptance_mode", ACCEPTANCE_MODES, task.acceptance_mode),
    )
    edited.acceptance_revision += edited.acceptance != task.acceptance
    _check_review_marks(edited)
    if edited.kind != task.kind and (task.status == Status.IN_PROGRESS or call.store.tasks.children(task)):
        raise invalid("kind", "cannot change while the card is in progress or has children")
    return _apply(call, task, edited)


def assign_task(call: Call) -> Json:
    task = call.task()
    if not call.body.fields.keys() & _ROUTING_FIELDS:
        raise invalid("The body", "must name an assignee or a reporter")
    return _apply(call, task, _routed(call, task))


def _apply(call: Call, before: Task, after: Task) -> Json:
    call.check_version(before)
    changed = [names for field, names in _EVENT_NAMES.items() if getattr(before, field) != getattr(after, field)]
    call.save(after)
    fields = [name for names in changed for name in names]
    call.record("task_updated", after.id, {"fields": fields, "reason": call.body.trimmed("reason")})
    return after.answer()


def _routed(call: Call, task: Task) -> Task:
    """A role that is sent as null or blank is cleared."""
    assignee, reporter = (
        _named_actor(call, role) if role in call.body or f"{role}_id" in call.body else getattr(task, role)
        for role in ("assignee", "reporter")
    )
    return replace(task, assignee=assignee, reporter=reporter)


def _named_actor(call: Call, role: str) -> Actor | None:
    actors, kind = call.store.actors, call.body.trimmed(f"{role}_kind")
    if row_id := call.body.trimmed(f"{role}_id"):
        if not (actor := actors.find(row_id)):
            raise refusal("NOT_FOUND", f"There is no actor {row_id}. Give the {role} by name.", id=row_id)
    elif name := call.body.trimmed(role):
        actor = actors.find(actor_id(name)) or Actor.named(name, _DEFAULT_ACTOR_KIND[role])
    else:
        return None
    return actors.register(replace(actor, kind=kind or actor.kind))


def _revised_criteria(call: Call, task: Task) -> list[str]:
    added, dropped = call.body.texts("acceptance"), set(map(fold, call.body.texts("acceptance_drop")))
    if not added and not dropped:
        return task.acceptance
    if task.status == Status.IN_REVIEW or task.is_finished:
        raise refusal("ACCEPTANCE_LOCKED", f"The criteria of {task.identifier} are locked while it is {task.status}.")
    if call.body.integer("acceptance_revision") not in (None, task.acceptance_revision):
        message = f"The criteria of {task.identifier} have changed. Read them again."
        raise refusal("ACCEPTANCE_STALE_REVISION", message, actual=task.acceptance_revision)
    if dropped:
        if not call.actor.is_human:
            raise refusal("ACCEPTANCE_PRUNE_FORBIDDEN", "Only a human may remove a criterion.")
        call.body.reason()
        if not dropped <= set(map(fold, task.acceptance)):
            raise invalid("acceptance_drop", "must name only criteria that the card has")
    return distinct_criteria([text for text in task.acceptance if fold(text) not in dropped] + added, MAX_ITEMS)


def _check_review_marks(task: Task) -> None:
    has_marks = task.is_review or task.review_of_id or task.review_round is not None
    if has_marks and not (task.is_review and task.review_of_id and task.acceptance_mode == "off"):
        message = "A review card has kind review, review_of and acceptance_mode off. Other cards have no review marks."
        raise refusal("REVIEW_CARD_MARKER_INVALID", message)


def _duplicate_key(call: Call, task: Task) -> str | None:
    if idem := call.body.trimmed("idem"):
        return f"idem:{idem}"
    parent = call.body.trimmed("parent")
    source = task.review_of_id or (parent and call.store.tasks.get(parent).id)
    likeness = [task.assignee and task.assignee.id, source, call.body.trimmed("target")]
    return json.dumps([*likeness, task.kind]) if any(likeness) and not call.body.flag("allow_dup") else None


def _identifier(call: Call, project_id: str, original: Task | None) -> str:
    tasks = call.store.tasks
    if chosen := call.body.text("identifier"):
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", chosen):
            raise invalid("identifier", "must be a letter or digit, then up to 127 of those or . _ -")
        if tasks.has_identifier(project_id, chosen):
            raise refusal("IDENTIFIER_CONFLICT", f"The project already has a card {chosen}.", identifier=chosen)
        return chosen
    # A review is named after its card, so that it uses up no number.
    names = (
        f"{original.identifier}-R{n}" if original else call.store.projects.next_identifier(project_id) for n in count(1)
    )
    return next(name for name in names if not tasks.has_identifier(project_id, name))
