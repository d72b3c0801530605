"""The Node loop's queue, workspaces, conversations and ledgers, in the shapes of all its revisions."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopstate.errors import StateError
from loopstate.files import read_json_object
from loopstate.legacy.places import ALERT_LEDGERS, QUEUE, SESSIONS, WORKSPACES
from loopstate.timestamps import from_iso

Row = dict[str, Any]


@dataclass(frozen=True)
class Workspace:
    identifier: str
    project: str
    round: int
    path: str
    branch: str
    base_ref: str | None
    project_dir: str | None


@dataclass(frozen=True)
class QueuedCard:
    identifier: str
    task_id: str | None
    project: str
    status: str  # pending, processing, done or failed
    role: str  # worker, reviewer or director
    round: int
    agent: str
    kind: str
    project_dir: str | None
    workspace: Workspace | None

    @property
    def branch(self) -> str | None:
        return self.workspace.branch if self.workspace else None

    @property
    def is_unfinished(self) -> bool:
        return self.status in ("pending", "processing")


@dataclass(frozen=True)
class Conversation:
    identifier: str
    round: int
    id: str | None  # the agent CLI's own
    kind: str
    agent: str
    last_result: str


def queued_cards(folder: Path) -> list[QueuedCard]:
    """Oldest first. A card can have finished rows beside its live one."""
    file = folder / QUEUE
    try:
        rows = json.loads(file.read_bytes())["cards"]
        if isinstance(rows, list):
            return [_queued_card(row) for row in rows]
        cause = "it has no list of cards"
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        cause = str(error.strerror)
    except ValueError as error:
        cause = str(error)
    except (KeyError, TypeError, AttributeError):
        cause = "it has no list of cards"
    raise StateError(
        f"Cannot read TaskPanel's queue {file}: {cause}. It names the cards that are already claimed. "
        "Mend it, or move it aside to go on without them."
    )


def _queued_card(row: Row) -> QueuedCard:
    is_handoff = row.get("queue_kind", "handoff") == "handoff"
    identifier = _text(row, "card") or (None if is_handoff else _text(row, "id"))
    if not identifier:
        raise ValueError("a row names no card")
    status = _text(row, "status") or "pending"
    return QueuedCard(
        identifier=identifier,
        task_id=_text(row, "task_id"),
        project=_text(row, "project") or "",
        status="done" if status == "dispatched" else status,
        role=(_text(row, "role") or "worker") if is_handoff else "director",
        round=_round(row),
        agent=_text(row, "agent") or "",
        kind=_text(row, "actor_kind") or "",
        project_dir=_text(row, "project_dir") or _text(row, "target_dir"),
        workspace=_workspace(row.get("workspace")),
    )


def workspaces(folder: Path) -> list[Workspace]:
    """Earlier rounds first. A corrupt file reads as empty, as it does for the Node loop."""
    rows = _section(folder / WORKSPACES, "workspaces", list)
    return sorted(filter(None, map(_workspace, rows)), key=lambda workspace: workspace.round)


def _workspace(row: object) -> Workspace | None:
    if not isinstance(row, dict):
        return None
    identifier, path, branch = (_text(row, key) for key in ("identifier", "path", "branch"))
    if not (identifier and path and branch):
        return None
    project = _text(row, "project") or ""
    return Workspace(identifier, project, _round(row), path, branch, _text(row, "base_ref"), _text(row, "project_dir"))


def session_records(folder: Path) -> dict[str, Row]:
    return {key: row for key, row in _section(folder / SESSIONS, "projects", dict).items() if isinstance(row, dict)}


def conversations(folder: Path) -> list[Conversation]:
    """Those of workers, earlier rounds first."""
    found = [
        Conversation(
            identifier,
            _round(row),
            _text(row, "sessionId"),
            _text(row, "actorKind") or "",
            _text(row, "agent") or "",
            _last_result(folder, key, row),
        )
        for key, row in session_records(folder).items()
        if (identifier := _text(row, "card")) and row.get("role", "worker") == "worker"
    ]
    return sorted(found, key=lambda conversation: conversation.round)


def _last_result(folder: Path, key: str, row: Row) -> str:
    # The recorded path is absolute, and wrong once the directory has moved. Its last part is still right.
    recorded = _text(row, "transcriptPath")
    name = Path(recorded).name if recorded else f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()}.json"
    turns = _section(folder / "worker-transcripts" / name, "turns", list)
    results = [_text(turn, "text") for turn in turns if isinstance(turn, dict) and turn.get("kind") == "result"]
    # Texts are cut in UTF-16 units, which can leave half a character.
    return next(filter(None, reversed(results)), "").encode(errors="replace").decode()


def sent_alerts(folder: Path) -> dict[str, tuple[float, float]]:
    """When each alert was first and last seen."""
    alerts = {}
    for name in ALERT_LEDGERS:
        for key, row in _section(folder / name, "seen", dict).items():
            if isinstance(row, dict) and (first := from_iso(row.get("first_seen") or row.get("last_seen"))):
                alerts[key] = (first, from_iso(row.get("last_seen")) or first)
    return alerts


def last_phase(folder: Path) -> str | None:
    return _text(read_json_object(folder / SESSIONS) or {}, "phase")


def unreadable_files(folder: Path) -> list[Path]:
    """Files that the readers above pass over as empty."""
    files = (folder / name for name in (WORKSPACES, SESSIONS, *ALERT_LEDGERS))
    return [file for file in files if file.exists() and read_json_object(file) is None]


def _section(file: Path, key: str, shape: type) -> Any:
    value = (read_json_object(file) or {}).get(key)
    return value if isinstance(value, shape) else shape()


def _text(row: Row, key: str) -> str | None:
    value = row.get(key)
    return value if isinstance(value, str) and value else None


def _round(row: Row) -> int:
    value = row.get("round") or row.get("delivery_round")
    return value if isinstance(value, int) else 1
