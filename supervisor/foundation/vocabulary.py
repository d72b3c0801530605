"""The words that the board, the loop and the command line agree on."""

from enum import StrEnum
from typing import Any

Json = dict[str, Any]


class Status(StrEnum):
    BACKLOG = "backlog"
    TODO = "todo"
    IN_PROGRESS = "in_progress"
    AWAITING = "awaiting"
    IN_REVIEW = "in_review"
    BLOCKED = "blocked"
    DONE = "done"
    CANCELED = "canceled"


NEEDING_USER = (Status.AWAITING, Status.BLOCKED, Status.IN_REVIEW)
BY_URGENCY = (*NEEDING_USER, Status.IN_PROGRESS, Status.TODO, Status.BACKLOG, Status.DONE, Status.CANCELED)
DELIVERED_STATUSES = frozenset({Status.IN_REVIEW, Status.DONE})
FINISHED_STATUSES = frozenset({Status.DONE, Status.CANCELED})
CLAIM_KEEPING_STATUSES = frozenset({Status.IN_PROGRESS, Status.AWAITING, Status.IN_REVIEW, Status.BLOCKED})

PRIORITIES = ("low", "medium", "high", "urgent")  # lowest first
ACCEPTANCE_MODES = ("off", "auto", "human")
# For code that runs before a config is loaded. All other code reads `config.kinds`, which has the user's own too.
AGENT_KINDS = ("claude", "codex", "pi", "opencode")  # the default order, and those that can be the primary kind
BUILT_IN_KINDS = (*AGENT_KINDS, "gemini", "qwen", "copilot")
PROTOCOLS = ("acp", "plain")
SANDBOX_MODES = ("off", "auto", "on")
LANDINGS = ("merge", "pull-request", "push", "forge")
FORGES = ("github", "gitea")
SCRIPT_KIND = "script"

PREFIX = "MEERKAT_TASKPANEL_"
DEFAULT_ROOT_NAME = ".meerkat-taskpanel"
CARDS_ARE_STUCK = "Queued cards cannot start"
RUN_COMMAND = "meerkat run"

API_BASE = "/api/v1"
DEFAULT_PORT = 9527
MAX_BODY_BYTES = 1024 * 1024
MAX_CRITERIA = 60
MAX_PREFIX_LENGTH = 4


def strings(value: object) -> tuple[str, ...]:
    """Read a field that holds one string or a list of them. Blank ones say nothing."""
    items = value if isinstance(value, list) else [value]
    return tuple(item for item in items if isinstance(item, str) and item.strip()) if value else ()


def no_supervisor(start_command: str) -> str:
    return f"No supervisor is running. Start one with: {start_command}"


NO_SUPERVISOR = no_supervisor(RUN_COMMAND)
