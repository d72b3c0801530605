"""Projects: a name, and the prefix of their cards' identifiers."""

import re
import uuid

from supervisor.board.refusals import invalid, refusal
from supervisor.board.routes.call import Call
from supervisor.foundation.vocabulary import MAX_PREFIX_LENGTH, Json


def list_projects(call: Call) -> Json:
    return {"projects": call.store.projects.every()}


def get_project(call: Call) -> Json:
    return {"project": call.store.projects.find(call.path["id"])}


def create_project(call: Call) -> Json:
    project_id = call.body.trimmed("id") or str(uuid.uuid4())
    if call.store.projects.exists(project_id):
        raise refusal("ID_CONFLICT", f"The project {project_id} already exists.", id=project_id)
    return {"project": _create(call, project_id)}


def ensure_project(call: Call) -> Json:
    existing = call.store.projects.find(call.path["id"])
    return {"project": existing or _create(call, call.path["id"]) | {"task_count": 0}, "created": not existing}


def patch_project(call: Call) -> Json:
    body, project = call.body, call.store.projects.find(call.path["id"])
    if project is None:
        raise refusal("NOT_FOUND", f"There is no project {call.path['id']}.", id=call.path["id"])
    fields = [name for name in ("name", "labels", "readme", "meta") if name in body]
    if not fields:
        raise invalid("The body", "must hold one of: name, labels, readme, meta")
    sent = {
        "name": "name" in body and body.required("name"),
        "labels": body.labels(),
        "readme": body.text("readme"),
        "meta": project["meta"] | body.mapping("meta"),
    }
    project |= {name: sent[name] for name in fields} | {"updated_at": call.timestamp, "task_count": None}
    call.store.projects.save(project)
    call.record("project_updated", None, {"projectId": project["id"], "fields": fields})
    return {"project": project}


def _create(call: Call, project_id: str) -> Json:
    if "/" in project_id or len(project_id) > 128:
        raise invalid("id", "must be at most 128 characters, without a slash")
    name, meta = call.body.required("name"), call.body.mapping("meta")
    prefix = re.sub("[^A-Z0-9]+", "-", str(meta.get("prefix") or project_id).upper()).strip("-")
    if not prefix.isalnum() or len(prefix) > MAX_PREFIX_LENGTH:
        raise invalid("meta.prefix", f"must be 1 to {MAX_PREFIX_LENGTH} of A-Z and 0-9, which {prefix!r} is not")
    if call.store.projects.has_prefix(prefix):
        raise invalid("meta.prefix", f"must be unused, but another project has {prefix}")
    project = {
        "id": project_id,
        "name": name,
        "prefix": prefix,
        "labels": call.body.labels(),
        "meta": meta,
        "readme": call.body.text("readme"),
        "task_count": None,
        "archived_at": None,
        "created_at": call.timestamp,
        "updated_at": call.timestamp,
    }
    call.store.projects.save(project)
    call.record("project_created", None, {"projectId": project_id, "name": name})
    return project
