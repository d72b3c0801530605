"""A card's life: which status may follow which, and what a move changes."""

from dataclasses import replace

from loopstate.timestamps import to_iso
from supervisor.board.model import Task
from supervisor.board.refusals import invalid, refusal
from supervisor.foundation.vocabulary import CLAIM_KEEPING_STATUSES, DELIVERED_STATUSES, Status

TRANSITIONS: dict[str, tuple[str, ...]] = {
    "backlog": ("todo", "canceled"),
    "todo": ("in_progress", "backlog", "blocked", "canceled"),
    "in_progress": ("in_review", "blocked", "awaiting", "todo", "canceled", "backlog"),
    "awaiting": ("in_progress", "todo", "canceled"),
    "in_review": ("done", "in_progress", "blocked", "canceled"),
    "blocked": ("todo", "in_progress", "in_review", "canceled", "backlog"),
    "done": ("todo",),
    "canceled": ("todo",),
}
AWAITING_REASONS = ("E1", "E2", "E3", "E4", "E5")
BLOCKED_REASONS = ("clarify", "decision", "dependency", "out_of_bounds", "defect", "external", "resource", "unknown")


def allowed_moves(task: Task) -> tuple[str, ...]:
    allowed = TRANSITIONS[task.status]
    if task.is_review:
        return () if task.is_finished else allowed
    if task.status == Status.TODO and task.is_epic:
        return (*allowed, Status.IN_REVIEW)
    if task.status == Status.IN_PROGRESS and task.acceptance_mode == "off":
        return (*allowed, Status.DONE)
    return allowed


def check_transition(task: Task, to: str) -> None:
    if to not in (allowed := allowed_moves(task)):
        raise refusal(
            "TERMINAL_STATE" if task.is_finished else "INVALID_TRANSITION",
            f"{task.identifier} cannot move from {task.status} to {to}. Allowed: {', '.join(allowed) or 'nothing'}.",
            **{"from": task.status, "to": to, "allowed": list(allowed)},
        )


def check_initial_status(task: Task) -> None:
    if task.status in DELIVERED_STATUSES:
        raise refusal("REPORT_REQUIRED", f"A card reaches {task.status} by delivery. Create it in todo.")
    allowed = ("todo", "backlog") if task.is_epic else ("todo", "backlog", "blocked", "canceled")
    if task.status not in allowed:
        raise invalid("status", f"of a new {task.kind} must be one of: {', '.join(allowed)}")


def moved(task: Task, to: str, now: float, reason: str | None = None) -> Task:
    """The card after a move. ``reason`` is why it is awaiting or blocked."""
    sent_back = task.status == Status.IN_REVIEW and to in (Status.IN_PROGRESS, Status.BLOCKED)
    after = replace(
        task,
        status=to,
        status_changed_at=to_iso(now),
        delivery_round=task.delivery_round + (sent_back or task.is_finished),
        awaiting_reason=reason if to == Status.AWAITING else None,
        blocked_reason=reason if to == Status.BLOCKED else None,
        blocked_at=to_iso(now) if to == Status.BLOCKED else task.blocked_at,
    )
    return after if to in CLAIM_KEEPING_STATUSES else replace(after, holder=None, claimed_at=None, heartbeat_at=None)
