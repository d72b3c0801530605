"""The labelled issues of a forge that we have claimed, or have left to a teammate."""

from dataclasses import dataclass
from enum import StrEnum, auto

from loopstate.followed import Followed


class Stage(StrEnum):
    CLAIMING = auto()  # our status comment is posted, or about to be
    LOST = auto()  # a teammate's comment came first
    CREATED = auto()  # its card is in the backlog, where it cannot finish before we have stored its id
    TAKEN = auto()


@dataclass(frozen=True)
class TakenIssue(Followed):
    number: int = 0
    url: str = ""
    label: str = ""
    labelling: int = 0  # the forge's id of the label's adding. Adding it again frees the issue
    stage: Stage = Stage.CLAIMING
    comment: int | None = None  # the status comment
    claimed_at: float = 0
    status: str = ""  # what that comment says, or will once the outbox is sent
    card_id: str | None = None
    asked: str | None = None  # the mark of the claim whose question the comment shows
    heard: tuple[int, ...] = ()  # the comments that were there before the question
