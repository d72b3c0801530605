"""How bad a wait has become, and the alert that says so."""

from collections.abc import Sequence
from dataclasses import dataclass

from loopstate.timestamps import from_iso, to_iso
from supervisor.board.rules.waits import Wait
from supervisor.board.rules.working_time import WorkingTime
from supervisor.foundation.hours import Hours
from supervisor.foundation.sla import WHOLE_BOARD, SlaConfig, sla_key
from supervisor.foundation.vocabulary import Json

_SEVERITIES = ("escalate", "overdue", "warn")  # worst first
# row: (what keeps it open, what closes it)
_WORDS = {
    "blocked_clarification": ("the card is blocked", "Clear what blocks it, or cancel it."),
    "confirmation_gate": ("a confirm_request is unconfirmed", "Reply with a confirm comment."),
    "defect_card_creation": ("a defect has no bug card", "Add a card with the label bug, and link it to this one."),
    "acceptance_card_creation": ("this round has no review", "Have it reviewed, or accept or reject it."),
    "heartbeat_stale": ("the card is in progress", "Check that its worker is alive."),
    "leader_stalled": ("cards wait for the leader", "Look at the cards that wait for a decision."),
    "question_stale": ("a question is unanswered", "Answer its question."),
}


@dataclass(frozen=True)
class Breach:
    wait: Wait
    severity: str
    elapsed_min: float | None = None  # None where the start is unreadable
    threshold_min: int | None = None
    due: float | None = None

    def wire(self, now: float, *, has_sessions: bool) -> Json:
        wait, card, is_measured = self.wait, self.wait.card, self.elapsed_min is not None
        card_id, (predicate, action) = card.identifier if card else WHOLE_BOARD, _WORDS[wait.row]
        alert_id = f"{card_id}#{wait.row}#{self.severity}"
        source = "comments" if wait.since_kind in ("gate_at", "trail_event") else "frontmatter"
        bound = "further" if self.severity == "escalate" else "limit"
        return {
            "alert_id": alert_id,
            "dedup_key": f"{alert_id}@{wait.since if is_measured else 'unverifiable'}",
            "card_id": card_id,
            "sla_row": wait.row,
            "sla_ref": sla_key(wait.row),
            "severity": self.severity,
            "measure_start_kind": wait.since_kind if is_measured else "unverifiable",
            "measure_start_at": wait.since if is_measured else None,
            "measure_start_source": source if is_measured else "missing",
            "elapsed_working_min": self.elapsed_min and round(self.elapsed_min, 1),
            "elapsed_basis": "working_hours",
            "threshold_min": self.threshold_min,
            "due_at": self.due and to_iso(self.due),
            "action": action,
            "target": "leader",
            "notify": "immediate" if self.severity == "escalate" else "digest",
            "releasable": False,
            "releasable_basis": None,
            "blocked_reason": card and card.blocked_reason,
            "confidence": "high" if is_measured else "low",
            "mechanism": "taskd",
            "mechanism_actor": None,
            "first_seen": to_iso(now),
            "last_seen": None,
            "observed_by": [],
            "evidence": {
                "status": card and card.status,
                "status_changed_at": card and card.status_changed_at,
                "has_sessions": has_sessions,
                "has_workspace": False,  # worktrees are the supervisor's, and the board knows of none
                "threshold_ref": sla_key(f"{wait.row}_{bound}_min"),
                "open_predicate": predicate,
            },
        }


def find_breaches(waits: Sequence[Wait], config: SlaConfig, hours: Hours, now: float) -> list[Breach]:
    """The worst first, and among equals the longest wait."""
    starts = [from_iso(wait.since) for wait in waits]
    clock = WorkingTime(hours, min([now, *filter(None, starts)]))
    judged = (_judge(wait, start, config, clock, now) for wait, start in zip(waits, starts, strict=True))
    return sorted(filter(None, judged), key=lambda each: (_SEVERITIES.index(each.severity), each.wait.since or ""))


def _judge(wait: Wait, start: float | None, config: SlaConfig, clock: WorkingTime, now: float) -> Breach | None:
    if start is None:
        return Breach(wait, "warn")
    row, elapsed, is_leaders = config.rows[wait.row], clock.minutes(start, now), wait.row == "leader_stalled"
    if elapsed < row.limit_min - (0 if is_leaders else config.period_seconds / 60):
        return None
    if not wait.has_limit:
        return Breach(wait, "warn", elapsed)
    if elapsed >= row.further_min:
        return Breach(wait, "escalate", elapsed, row.further_min, clock.after(start, row.further_min))
    severity = "overdue" if elapsed >= row.limit_min and not is_leaders else "warn"
    return Breach(wait, severity, elapsed, row.limit_min, clock.after(start, row.limit_min))
