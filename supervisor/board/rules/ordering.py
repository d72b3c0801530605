"""Which cards are offered to a worker, and in what order."""

from loopstate.timestamps import from_iso
from supervisor.board.model import Task
from supervisor.board.rules.claims import ABANDONED_SECONDS, STALE_SECONDS, silence
from supervisor.foundation.vocabulary import PRIORITIES, Status

_REASON_RANK = {"ready": 0, "unassigned": 1, "stale_same": 2, "stale_any": 2}


def candidate_reason(task: Task, worker_id: str, now: float) -> str | None:
    if task.status == Status.TODO:
        if task.assignee is None:
            return "unassigned"
        return "ready" if task.assignee.id == worker_id else None
    if task.holder and task.holder.id == worker_id and silence(task, now) > STALE_SECONDS:
        return "stale_same"
    return "stale_any" if silence(task, now) > ABANDONED_SECONDS else None


def candidate_order(task: Task, reason: str, open_successors: int, now: float) -> tuple[object, ...]:
    """A sort key: the reason, then a weight that grows with priority, waiting, age and the cards held up."""

    def hours_since(moment: str) -> float:
        return (now - (from_iso(moment) or now)) / 3600

    priority = PRIORITIES.index(task.priority)
    factors = (
        (0.30, priority / 3),
        (0.25, hours_since(task.status_changed_at) / 72),
        (0.10, hours_since(task.created_at) / 720),
        (0.10, open_successors / 3),
    )
    weight = round(sum(share * min(factor, 1) for share, factor in factors), 3)
    ties = (-priority, task.status_changed_at, task.created_at, task.project_id, task.identifier)
    return (_REASON_RANK[reason], -weight, *ties)
