"""Every route under the API's base path, but for the event stream. The first that matches answers."""

from collections.abc import Callable

from supervisor.board.routes import comments, editing, moving, projects, reading, relations, sessions, sla
from supervisor.board.routes.call import Call
from supervisor.foundation.vocabulary import Json

Handler = Callable[[Call], Json]

READS: list[tuple[str, str, Handler]] = [
    ("GET", "/projects", projects.list_projects),
    ("GET", "/projects/{id}", projects.get_project),
    ("GET", "/tasks", reading.list_tasks),
    ("GET", "/tasks/candidates", reading.list_candidates),
    ("GET", "/tasks/{ref}", reading.get_task),
    ("GET", "/tasks/{ref}/reports", reading.list_reports),
    ("GET", "/tasks/{ref}/comments", comments.list_comments),
    ("GET", "/tasks/{ref}/relations", relations.list_relations),
    ("GET", "/tasks/{ref}/sessions", sessions.list_card_sessions),
    ("GET", "/tasks/{ref}/activities", reading.list_activities),
    ("GET", "/digest", reading.read_digest),
    ("POST", "/search", reading.search_tasks),
    ("GET", "/sessions", sessions.list_sessions),
    ("GET", "/activities", reading.list_activities),
    ("GET", "/sla", sla.read_sla),
    ("POST", "/export", reading.export_card),
]
WRITES: list[tuple[str, str, Handler]] = [
    ("POST", "/projects", projects.create_project),
    ("PUT", "/projects/{id}", projects.ensure_project),
    ("PATCH", "/projects/{id}", projects.patch_project),
    ("POST", "/tasks", editing.create_task),
    ("PATCH", "/tasks/{ref}", editing.patch_task),
    ("POST", "/tasks/{ref}/assign", editing.assign_task),
    ("POST", "/tasks/{ref}/claim", moving.claim_task),
    ("POST", "/tasks/{ref}/heartbeat", moving.heartbeat),
    ("POST", "/tasks/{ref}/move", moving.move_task),
    ("POST", "/tasks/{ref}/reopen", moving.reopen_task),
    ("POST", "/tasks/{ref}/deliver", moving.deliver_task),
    ("POST", "/tasks/{ref}/comments", comments.add_comment),
    ("POST", "/tasks/{ref}/relations", relations.add_relation),
    ("DELETE", "/tasks/{ref}/relations/{id}", relations.remove_relation),
    ("POST", "/tasks/{ref}/sessions", sessions.register_session),
    ("POST", "/tasks/{ref}/sessions/close", sessions.close_session),
    ("POST", "/tasks/{ref}/sessions/{id}/close", sessions.close_session),
]
