"""What Meerkat writes on a forge, and how it knows its own comments again. Pure.

Whatever an agent or a card says is put in a code block. There it mentions nobody and closes no issue.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import ReviewState
from loopstate.pull_requests import Ci, PullRequest
from supervisor.foundation.text import both_ends, count, fence_for, one_line, printable
from supervisor.foundation.vocabulary import Status
from supervisor.loop.board_sync.evidence_text import new_tests_remark, warning_lines

QUOTE_LENGTH = 6000

_OPENING = "<!-- meerkat:"
_CLAIM = re.compile(rf"{_OPENING}status loop=(\S+) label=(\d+) -->")
_CI = {
    Ci.NONE: "",
    Ci.PENDING: " Its CI is running.",
    Ci.PASSED: " Its CI has passed.",
    Ci.FAILED: " Its CI has failed.",
}
_STAGES: dict[str, str] = {
    Status.IN_PROGRESS: "An agent is working on it.",
    Status.IN_REVIEW: "The work is done, and is in review.",
    Status.BLOCKED: "It is blocked, and waits for the person who runs this Meerkat.",
    Status.DONE: "It is done.",
    Status.CANCELED: "It was cancelled. To have it taken again, remove the label and add it again.",
}


class Claim(NamedTuple):
    claimant: str
    labelling: int

    @classmethod
    def of(cls, loop_id: str, project: str, labelling: int) -> "Claim":
        """Two projects of one Meerkat may share a label, so the loop's id alone would not tell them apart."""
        return cls(f"{loop_id}/{hashlib.sha256(project.encode(errors='replace')).hexdigest()[:8]}", labelling)

    @classmethod
    def read(cls, body: str) -> "Claim | None":
        return cls(found[1], int(found[2])) if (found := _CLAIM.match(body)) else None

    @property
    def marker(self) -> str:
        return marker(f"status loop={self.claimant} label={self.labelling}")


def marker(key: str) -> str:
    """It opens a comment. With the user's own token, nothing else tells our comments from theirs."""
    return f"{_OPENING}{key} -->"


def is_meerkats(body: str) -> bool:
    return body.startswith(_OPENING)


def quoted(text: str) -> str:
    text = both_ends(printable(text), QUOTE_LENGTH)
    fence = fence_for(text)
    return f"{fence}text\n{text}\n{fence}"


def pull_request_body(job: JobRecord, findings: str, cost: str, closes: Sequence[int]) -> str:
    checks, is_delivery = job.recipe.verify, job.accepted == job.delivery
    review = "A second agent has approved it." if job.review == ReviewState.APPROVED else "No agent has approved it."
    checked = f"{count(len(checks), 'check')} passed." if checks else "It has no check."
    sections = [
        ("Summary", "", job.work.summary or job.spec.card.script or job.spec.card.title),
        ("Checks", " ".join([checked, *new_tests_remark(job.work.new_tests)]), "\n".join(checks)),
        ("Warnings", "" if (warnings := warning_lines(job.work)) else "None.", "\n".join(warnings)),
        ("Review", review, findings if job.review == ReviewState.APPROVED else ""),
    ]
    blocks = [block for name, says, text in sections for block in (f"### {name}", says, text and quoted(text))]
    later = "" if is_delivery else " A person has added commits since."
    tip = job.delivery and job.delivery.tip
    ending = (
        f"Meerkat's card {one_line(job.identifier)}. The checks and the review are about {tip}.{later} Cost: {cost}."
    )
    steering = "To ask for a change, review this, or begin a comment with `/meerkat`."
    return "\n\n".join(filter(None, [*(f"Closes #{number}" for number in closes), *blocks, "---", ending, steering]))


def reply_after_round(job: JobRecord, *, has_changed: bool) -> str:
    tip = job.accepted and job.accepted.tip
    said = [quoted(job.work.summary)] if job.work.summary else []
    return "\n\n".join([f"The work is now at {tip}." if has_changed else "The agent has changed nothing.", *said])


REPLY_WHEN_BLOCKED = "That was not done. The card is blocked, and waits for the person who runs this Meerkat."
CLAIMING = "Meerkat is about to take this issue."


def issue_status(card: str, status: str, pull: PullRequest | None, question: str | None, *, is_unread: bool) -> str:
    stage = _STAGES.get(status, "It is queued.")
    if is_unread and status != Status.CANCELED:
        stage = "It waits until the person who runs this Meerkat has read it."
    elif status == Status.AWAITING:
        stage = "Its agent has a question, which anyone with write access can answer in a comment."
        stage += f"\n\n{quoted(question or '')}"
    proposal = f"\n\nPull request: {pull.url}{_CI[pull.ci] if pull.is_open else ''}" if pull and pull.url else ""
    return f"Meerkat has this issue as the card {one_line(card)}. {stage}{proposal}"
