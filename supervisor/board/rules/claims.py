"""Who may take a card, and who may keep it. A holder is a name, not a process."""

import math
from dataclasses import replace
from enum import Enum, auto

from loopstate.timestamps import from_iso, to_iso
from supervisor.board.model import Actor, Task
from supervisor.board.refusals import refusal
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Status

FRESH_SECONDS = 10 * 60
STALE_SECONDS = 30 * 60
ABANDONED_SECONDS = 6 * 3600


class Claim(Enum):
    TAKEN = auto()
    REUSED = auto()
    STOLEN = auto()


def silence(task: Task, now: float) -> float:
    heartbeat = from_iso(task.heartbeat_at)
    return math.inf if heartbeat is None else now - heartbeat


def decide_claim(task: Task, caller: Actor, now: float, *, allow_steal: bool = False) -> Claim:
    if task.status not in (Status.TODO, Status.IN_PROGRESS):
        raise _wrong_status(task, "claimed")
    if task.is_epic:
        raise refusal("not_claimable", f"{task.identifier} is an epic. Claim one of its children.", taskId=task.id)
    if task.status == Status.IN_PROGRESS:
        if task.holder is None:
            message = f"{task.identifier} is in progress without a holder. Move it to todo."
            raise refusal("EXECUTION_STATE_CORRUPT", message, taskId=task.id)
        if silence(task, now) <= ABANDONED_SECONDS:
            _require_holder(task, caller)
            return Claim.REUSED if silence(task, now) <= FRESH_SECONDS else Claim.TAKEN
    if task.assignee is None or task.assignee.id == caller.id:
        return Claim.TAKEN if task.status == Status.TODO else Claim.STOLEN
    if allow_steal:
        return Claim.STOLEN
    raise refusal(
        "not_assignee",
        f"{task.identifier} is assigned to {task.assignee.display_name}. To take it, send allow_steal and a reason.",
        taskId=task.id,
        assigneeId=task.assignee.id,
    )


def held_by(task: Task, holder: Actor, now: float) -> Task:
    return replace(task, holder=holder, claimed_at=to_iso(now), heartbeat_at=to_iso(now))


def check_heartbeat(task: Task, caller: Actor) -> None:
    if task.status != Status.IN_PROGRESS:
        raise _wrong_status(task, "kept alive")
    _require_holder(task, caller)


def check_blockers(task: Task, predecessors: list[Task]) -> None:
    if blockers := [card for card in predecessors if card.status != Status.DONE]:
        raise refusal(
            "BLOCKED_BY_PREDECESSOR",
            f"{task.identifier} waits for {', '.join(card.identifier for card in blockers)} to be done.",
            blockers=[{"id": card.id, "identifier": card.identifier, "status": card.status} for card in blockers],
        )


def _require_holder(task: Task, caller: Actor) -> None:
    if task.holder is None or task.holder.id != caller.id:
        raise refusal(
            "EXECUTION_ACTIVE",
            f"{task.identifier} is held by {task.holder.display_name if task.holder else 'nobody'}.",
            taskId=task.id,
            status=task.status,
            claimedBy=task.holder and task.holder.id,
            heartbeatAt=task.heartbeat_at,
        )


def _wrong_status(task: Task, verb: str) -> BoardError:
    message = f"{task.identifier} is {task.status}, so it cannot be {verb}."
    return refusal("INVALID_TRANSITION", message, taskId=task.id, status=task.status)
