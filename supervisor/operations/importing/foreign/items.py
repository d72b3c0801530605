"""What an adapter gives, and the words that the tools share for a status, a priority and a list of criteria."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from supervisor.operations.importing.markdown_fields import BOX, BULLET
from supervisor.operations.importing.rows import plain

FINISHED, EPIC = "finished", "epic or parent"
_STATUSES = {
    FINISHED: "done|closed|completed?|resolved|finished|fixed|shipped|released|merged|implemented",
    "cancelled": "cancell?ed|won ?t (?:do|fix)|will not do|duplicate|rejected|declined|abandoned|dropped|obsolete",
    "archived": "archived?|tombstone|deleted",
    "deferred": "deferred|postponed|on hold",
}
PRIORITY_WORDS = {
    **dict.fromkeys(("urgent", "highest", "critical", "blocker", "p0"), "urgent"),
    **dict.fromkeys(("high", "major", "p1"), "high"),
    **dict.fromkeys(("medium", "normal", "p2"), "medium"),
    **dict.fromkeys(("low", "lowest", "minor", "trivial", "p3", "p4"), "low"),
}


@dataclass
class Item:
    """One entry of a plan. Strangers write plans, so an item has no place for a command, a folder or an agent."""

    line: int
    title: str
    id: str = ""
    body: str = ""
    criteria: Sequence[str] = ()
    after: Sequence[str] = ()  # ids
    parent: str = ""
    priority: str = ""  # in the tool's own words
    left_out: str = ""  # why it is no card
    file: str = ""  # its name, in a plan that is a folder


def why_left_out(status: str) -> str:
    """Why an item with this status, or in a column of this name, is no card. It is empty for an open one."""
    return next((why for why, words in _STATUSES.items() if re.fullmatch(words, plain(status))), "")


def why_column_is_left_out(name: str) -> str:
    """People decorate the names of columns, as in "Done (May)" or "Recently completed"."""
    bare = re.sub(
        r"\b(?:recently|already|tasks|items|work|features|v?\d+)\b", "", plain(re.split(r"[(:]| - ", name)[0])
    )
    return why_left_out(bare)


def paragraphs(*texts: str, **labelled: str) -> str:
    """Join the texts that say something. A keyword is the label of its text."""
    parts = [*texts, *(f"{name.replace('_', ' ')}:\n{text}" for name, text in labelled.items() if text.strip())]
    return "\n\n".join(part.strip("\n").rstrip() for part in parts if part.strip())


def criteria_in(text: str) -> list[str]:
    """Each bullet is a criterion, with the lines that it wraps onto. Without bullets, each line is one."""
    parts = re.split(rf"(?m)^{BULLET}(?:{BOX.replace('?P<mark>', '?:')})?(?:#\d+ )?", text)
    return [" ".join(part.split()) for part in (parts if len(parts) > 1 else text.split("\n")) if part.strip()]
