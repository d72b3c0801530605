"""What on a pull request sends its card back, in words for the agent. Pure. Only writers' words are passed in."""

import re
from collections.abc import Iterator, Mapping, Sequence

from loopstate.pull_requests import Cause, Feedback
from supervisor.forges.forge import Checks, Comment, Review, Stance
from supervisor.forges.wording import is_meerkats
from supervisor.foundation.text import both_ends, one_line, printable, tail
from supervisor.workspace.git import listed

WORDS_LENGTH = 8000
HUNK_LENGTH = 800
LOGS_LENGTH = 9000

_COMMAND = re.compile(r"\s*/meerkat(?![\w-])[:,]?", re.IGNORECASE)


def is_command(body: str) -> bool:
    return _COMMAND.match(body) is not None


def objectors(reviews: Sequence[Review]) -> tuple[str, ...]:
    """Those whose last word is a request for changes. A review that only comments takes nothing back."""
    last = {review.author: review.stance for review in reviews if review.stance != Stance.COMMENTS}
    return tuple(author for author, stance in last.items() if stance == Stance.ASKS_FOR_CHANGES)


def from_people(reviews: Sequence[Review], comments: Sequence[Comment]) -> Iterator[Feedback]:
    for place, review in enumerate(reviews):
        # What someone says while approving, or has approved since, asks for nothing unless it is addressed to us.
        has_approved = any(each.author == review.author and each.stance == Stance.APPROVES for each in reviews[place:])
        counts = not has_approved and review.stance != Stance.DISMISSED
        is_request = counts and review.stance == Stance.ASKS_FOR_CHANGES
        if is_command(review.body) or (is_request and (review.body.strip() or not review.comments)):
            yield _words(f"review:{review.id}", f"{review.author} asks for changes on the pull request", review.body)
        for each in review.comments:
            if counts or is_command(each.body):
                place_in_diff = f"{one_line(each.path)}, at the last of these lines:\n{tail(each.hunk, HUNK_LENGTH)}\n"
                yield _words(f"line:{each.id}", f"In {place_in_diff}{each.author} says", each.body)
    for comment in comments:
        if is_command(comment.body) and not is_meerkats(comment.body):
            yield _words(f"comment:{comment.id}", f"{comment.author} says on the pull request", comment.body)


def _words(key: str, who: str, body: str) -> Feedback:
    words = both_ends(body[found.end() :] if (found := _COMMAND.match(body)) else body, WORDS_LENGTH)
    return Feedback(key, Cause.PERSON, printable(f"{who}:\n{words or '(They gave no reason.)'}"))


def ci_key(head: str) -> str:
    return f"ci:{head}"


def from_ci(head: str, checks: Checks, logs: Mapping[str, str]) -> Feedback:
    failures = [f"- {one_line(each, 300)}" for each in checks.failed[:10]]
    ends = [f"The log of {one_line(name)} ends:\n{tail(log, LOGS_LENGTH // len(logs))}" for name, log in logs.items()]
    opening = f"The pull request's CI has failed on {head[:10]}. Find the cause and fix it, without weakening a test."
    return Feedback(ci_key(head), Cause.CI, printable("\n".join([opening, *failures, *ends])))


def from_conflict(head: str, base: str, ref: str, paths: Sequence[str]) -> Feedback:
    text = f"The pull request conflicts with {base} in {listed(paths)}. Merge {ref} into your branch, and fix that."
    return Feedback(f"conflict:{head}", Cause.CONFLICT, text)
