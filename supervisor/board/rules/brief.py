"""A card as one Markdown page, for the agent that works on it."""

import json
from collections.abc import Iterable

from supervisor.board.model import Task
from supervisor.foundation.vocabulary import Json

_SESSION_FIELDS = ("seg", "owner", "owner_kind", "session_id", "goal", "phase", "status", "pid", "ts")
_FIELDS_WHEN_SET = ("awaiting_reason", "review_of", "review_round", "acceptance_revision")


def render_brief(
    task: Task,
    *,
    parent: Task | None,
    predecessors: list[Task],
    comments: list[Json],
    sessions: list[Json],
    reports: list[Json],
) -> str:
    front_matter = {
        "id": task.identifier,
        "title": task.title,
        "assignee": task.assignee and task.assignee.display_name,
        "status": task.status,
        "priority": task.priority,
        "kind": task.kind,
        "labels": task.labels,
        "project": task.project_id,
        "target": task.meta.get("target"),
        "created_by": task.reporter and task.reporter.display_name,
        "created_at": task.created_at,
        "updated_at": task.updated_at,
        "status_changed_at": task.status_changed_at,
        "claimed_by": task.holder and task.holder.display_name,
        "claimed_at": task.claimed_at,
        "heartbeat_at": task.heartbeat_at,
        "blocked_at": task.blocked_at,
        "depends_on": [card.identifier for card in predecessors],
        "parent": parent and parent.identifier,
        **({"delivery_round": task.delivery_round} if task.delivery_round > 1 else {}),
        **{name: value for name in _FIELDS_WHEN_SET if (value := getattr(task, name))},
        **{f"report_waiver_{name}": value for name, value in (task.waiver or {}).items()},
    }
    # JSON values are YAML too, and no title can break out of one.
    lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in front_matter.items()]
    return _paragraphs(
        "\n".join(["---", *lines, "---"]),
        "## Background",
        task.description,
        "## Acceptance",
        _bullets(task.acceptance),
        "## Comments",
        _bullets(f"{c['created_at']} [{c['kind']}] {c['author']['display_name']}: {c['body']}" for c in comments),
        "## Sessions",
        _bullets(_pairs({name: session[name] for name in _SESSION_FIELDS}) for session in sessions),
        "## Report",
        *map(_round, reports),
    )


def _round(report: Json) -> str:
    items = (f"[{item['status']}] {item['text']}" + _note(item) for item in report["acceptance"])
    return _paragraphs(
        f"### Round {report['round']}",
        report["conclusion"],
        "Acceptance:\n" + _bullets(items),
        "Evidence:\n" + _bullets(map(_pairs, report["evidence"])),
        f"Leftovers: {report['leftovers']}" if report["leftovers"] else "",
    )


def _note(item: Json) -> str:
    return f" ({item['note']})" if item.get("note") else ""


def _pairs(fields: Json) -> str:
    return " ".join(f"{name}={value}" for name, value in fields.items() if value is not None)


def _bullets(texts: Iterable[str]) -> str:
    return "\n".join("- " + "\\n".join(text.splitlines()) for text in texts)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part.rstrip("\n") for part in parts if part) + "\n"
