"""Waits: why a card is not running, what ends that, and what the user can do about it.

Code decides by a wait's ``code`` and never by its sentence, so that a sentence can be reworded freely.
"""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple


class EndsBy(StrEnum):
    EVENT = auto()  # something that happens without the user, such as another card finishing
    TIME = auto()
    USER = auto()


class WaitCode(StrEnum):
    QUEUED = auto()
    FAR_BACK = auto()
    SLOT = auto()
    PROJECT_SLOT = auto()
    LANDING_TURN = auto()
    BASE_CHECK = auto()
    PREDECESSOR = auto()
    LANDS_AFTER = auto()
    ELSEWHERE = auto()
    INTERRUPTED = auto()
    CLAIM_UNCONFIRMED = auto()
    TAKEOVER = auto()
    RESULT_UNSENT = auto()
    TEST_RUN = auto()
    SHORTAGE = auto()
    FETCH = auto()
    TAKEN = auto()
    CI = auto()
    FORGE_UNAVAILABLE = auto()

    RETRY = auto()
    BOARD_UNAVAILABLE = auto()
    CARD_LOCKED = auto()
    DISK_FULL = auto()
    HOURS = auto()
    DAY_BUDGET = auto()
    DAY_BUDGET_LOW = auto()
    AGENT_PAUSED = auto()

    PAUSED = auto()
    NO_SUPERVISOR = auto()
    SWITCHED_OFF = auto()
    CARD_BUDGET = auto()
    REVIEW_LIMIT = auto()
    PROJECT = auto()
    BASE_FAILS = auto()
    NO_AGENT = auto()
    SANDBOX = auto()
    ASSIGNEE = auto()
    UNTRUSTED_COMMAND = auto()
    BRANCH_ELSEWHERE = auto()
    PREDECESSOR_STUCK = auto()
    BACKLOG = auto()
    BLOCKED = auto()
    QUESTION = auto()
    WARNING = auto()
    EPIC = auto()
    BRANCH_GONE = auto()
    BRANCH_REWRITTEN = auto()
    LANDING_REFUSED = auto()
    NOT_MERGED = auto()
    REMOTE = auto()
    FORGE_REFUSED = auto()
    PULL_REQUEST = auto()
    MERGE_REFUSED = auto()
    UNPUSHED_BASE = auto()
    OUTSIDER = auto()
    REVERTED = auto()
    BOARD_REFUSED = auto()
    RESULT_REFUSED = auto()
    INTERNAL_ERROR = auto()
    OTHER = auto()  # written by a version that had no codes


class Rule(NamedTuple):
    ends_by: EndsBy
    remedy: str | None = None  # for a wait that names none of its own; {card} stands for the card
    is_polled: bool = False  # nothing wakes the supervisor when it ends, so the supervisor keeps looking
    is_hold: bool = False  # it comes from a hold, which views show once for all cards
    ends_with_retry: bool = False


_SHOW, _RETRY = "meerkat show {card}", "meerkat retry {card}"

RULES: dict[WaitCode, Rule] = {
    WaitCode.QUEUED: Rule(EndsBy.EVENT),
    WaitCode.FAR_BACK: Rule(EndsBy.EVENT),
    WaitCode.SLOT: Rule(EndsBy.EVENT),
    WaitCode.PROJECT_SLOT: Rule(EndsBy.EVENT),
    WaitCode.LANDING_TURN: Rule(EndsBy.EVENT),
    WaitCode.BASE_CHECK: Rule(EndsBy.EVENT),
    WaitCode.PREDECESSOR: Rule(EndsBy.EVENT),
    WaitCode.LANDS_AFTER: Rule(EndsBy.EVENT),
    WaitCode.ELSEWHERE: Rule(EndsBy.EVENT),
    WaitCode.INTERRUPTED: Rule(EndsBy.EVENT),
    WaitCode.CLAIM_UNCONFIRMED: Rule(EndsBy.EVENT),
    WaitCode.TAKEOVER: Rule(EndsBy.EVENT),
    WaitCode.RESULT_UNSENT: Rule(EndsBy.EVENT),
    WaitCode.TEST_RUN: Rule(EndsBy.EVENT, is_hold=True),
    WaitCode.SHORTAGE: Rule(EndsBy.EVENT, is_polled=True, is_hold=True),
    WaitCode.FETCH: Rule(EndsBy.EVENT),
    WaitCode.TAKEN: Rule(EndsBy.EVENT, is_polled=True),
    WaitCode.REVERTED: Rule(EndsBy.USER, _RETRY),
    WaitCode.CI: Rule(EndsBy.EVENT),
    WaitCode.FORGE_UNAVAILABLE: Rule(EndsBy.EVENT),
    WaitCode.RETRY: Rule(EndsBy.TIME),
    WaitCode.BOARD_UNAVAILABLE: Rule(EndsBy.TIME),
    WaitCode.CARD_LOCKED: Rule(EndsBy.TIME),
    WaitCode.DISK_FULL: Rule(EndsBy.TIME),
    WaitCode.HOURS: Rule(EndsBy.TIME, is_hold=True),
    WaitCode.DAY_BUDGET: Rule(EndsBy.TIME, is_hold=True),
    WaitCode.DAY_BUDGET_LOW: Rule(EndsBy.TIME),
    WaitCode.AGENT_PAUSED: Rule(EndsBy.TIME, is_hold=True),
    WaitCode.PAUSED: Rule(EndsBy.USER, "meerkat resume", is_hold=True),
    WaitCode.NO_SUPERVISOR: Rule(EndsBy.USER, "meerkat run"),
    WaitCode.SWITCHED_OFF: Rule(EndsBy.USER, "meerkat config list", is_polled=True),
    WaitCode.CARD_BUDGET: Rule(EndsBy.USER, "meerkat config set CARD_BUDGET_USD AMOUNT"),
    WaitCode.REVIEW_LIMIT: Rule(EndsBy.USER, "meerkat accept CARD"),
    WaitCode.PROJECT: Rule(EndsBy.USER, "meerkat project list", is_polled=True),
    WaitCode.BASE_FAILS: Rule(EndsBy.USER, _RETRY, is_polled=True, ends_with_retry=True),
    WaitCode.NO_AGENT: Rule(EndsBy.USER, "meerkat doctor", is_polled=True),
    WaitCode.SANDBOX: Rule(EndsBy.USER, "meerkat doctor", is_polled=True, ends_with_retry=True),
    WaitCode.ASSIGNEE: Rule(EndsBy.USER, "meerkat cancel {card}", is_polled=True),
    WaitCode.UNTRUSTED_COMMAND: Rule(EndsBy.USER, "meerkat config set ALLOW_BOARD_COMMANDS yes", is_polled=True),
    WaitCode.BRANCH_ELSEWHERE: Rule(EndsBy.USER, _RETRY, is_polled=True, ends_with_retry=True),
    WaitCode.PREDECESSOR_STUCK: Rule(EndsBy.USER, _SHOW, is_polled=True),
    WaitCode.BACKLOG: Rule(EndsBy.USER, _RETRY),
    WaitCode.BLOCKED: Rule(EndsBy.USER, _RETRY),
    WaitCode.QUESTION: Rule(EndsBy.USER, "meerkat answer {card} TEXT"),
    WaitCode.WARNING: Rule(EndsBy.USER, "meerkat accept {card}"),
    WaitCode.EPIC: Rule(EndsBy.USER, "meerkat accept {card}"),
    WaitCode.BRANCH_GONE: Rule(EndsBy.USER, "meerkat cancel {card}"),
    WaitCode.BRANCH_REWRITTEN: Rule(EndsBy.USER, "meerkat accept {card}"),
    WaitCode.LANDING_REFUSED: Rule(EndsBy.USER, "meerkat accept {card}", is_polled=True),
    WaitCode.NOT_MERGED: Rule(EndsBy.USER, "meerkat accept {card}"),
    WaitCode.REMOTE: Rule(EndsBy.USER, "meerkat doctor", is_polled=True),
    WaitCode.FORGE_REFUSED: Rule(EndsBy.USER, "meerkat doctor"),
    WaitCode.PULL_REQUEST: Rule(EndsBy.USER, "meerkat accept {card}"),
    WaitCode.MERGE_REFUSED: Rule(EndsBy.USER, "meerkat accept {card}"),
    WaitCode.UNPUSHED_BASE: Rule(EndsBy.USER, "meerkat reject {card} --why TEXT"),
    WaitCode.OUTSIDER: Rule(EndsBy.USER, "meerkat allow {card}", is_polled=True),
    WaitCode.BOARD_REFUSED: Rule(EndsBy.USER, "meerkat doctor", is_polled=True),
    WaitCode.RESULT_REFUSED: Rule(EndsBy.USER, _RETRY, is_polled=True, ends_with_retry=True),
    WaitCode.INTERNAL_ERROR: Rule(EndsBy.USER, _RETRY, is_polled=True, ends_with_retry=True),
    WaitCode.OTHER: Rule(EndsBy.USER, _SHOW, is_polled=True),
}


@dataclass(frozen=True)
class Wait:
    reason: str  # for a person
    is_passing: bool = False  # whatever ends it also wakes the supervisor
    ends_with_retry: bool = False
    code: WaitCode = WaitCode.OTHER
    until: float | None = None
    remedy: str | None = None  # a command
    detail: str = ""  # what a command printed
    subject: str | None = None  # what it waits for, where a later pass needs to know

    @classmethod
    def of(
        cls,
        code: WaitCode,
        reason: str,
        *,
        until: float | None = None,
        remedy: str | None = None,
        detail: str = "",
        subject: str | None = None,
    ) -> "Wait":
        rule = RULES[code]
        return cls(reason, not rule.is_polled, rule.ends_with_retry, code, until, remedy, detail, subject)

    @property
    def ends_by(self) -> EndsBy:
        if self.code == WaitCode.OTHER and (self.until or self.is_passing):
            return EndsBy.TIME if self.until else EndsBy.EVENT
        return RULES[self.code].ends_by

    @property
    def is_hold(self) -> bool:
        return RULES[self.code].is_hold

    @property
    def text(self) -> str:
        return f"{self.reason}\n{self.detail}" if self.detail.strip() else self.reason

    def remedy_for(self, card: str) -> str | None:
        """The command to run. Alike cards share one wait, so the card is filled in only here."""
        default = RULES[self.code].remedy if self.ends_by == EndsBy.USER else None
        return self.remedy or (default and default.format(card=card))


class MustWait(Exception):
    """The card or job cannot go on now, for the reason in ``wait``."""

    def __init__(self, wait: Wait) -> None:
        super().__init__(wait.reason)
        self.wait = wait
