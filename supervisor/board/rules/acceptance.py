"""Criteria, reviews, and the gates that stand between a delivered card and ``done``."""

import re
from dataclasses import dataclass

from supervisor.board.model import Actor, Task, fold
from supervisor.board.refusals import invalid, refusal
from supervisor.board.rules.reports import SHORTFALLS, check_citations, has_anchor, items_with
from supervisor.foundation.vocabulary import Json, Status


@dataclass(frozen=True)
class Review:
    card: Task
    report: Json | None  # of the review card's own current round


def verdict(report: Json | None) -> str | None:
    match = re.match(r"\s*VERDICT:[ \t]*(APPROVE|REJECT)\b", report["conclusion"] if report else "")
    return match[1] if match else None


def distinct_criteria(texts: list[str], limit: int) -> list[str]:
    first_spelling: dict[str, str] = {}
    for text in texts:
        first_spelling.setdefault(fold(text), text)
    if len(first_spelling) > limit:
        raise invalid("acceptance", f"must hold at most {limit} criteria")
    return list(first_spelling.values())


def check_reviewable(original: Task, review_round: int) -> None:
    if original.is_review:
        raise invalid("review_of", f"names {original.identifier}, which is itself a review")
    if (original.status, original.delivery_round) != (Status.IN_REVIEW, review_round):
        raise invalid(
            "review_of",
            f"must be in_review in round {review_round}, "
            f"but {original.identifier} is {original.status} in round {original.delivery_round}",
        )


def check_authority(task: Task, caller: Actor, report: Json | None, reviews: list[Review]) -> None:
    """May the caller close the card? ``report`` and ``reviews`` belong to its current round."""
    if task.is_review:
        judgement = report
    elif task.acceptance_mode == "off":
        return
    elif task.acceptance_mode == "human" and not caller.is_human:
        raise refusal("ACCEPTANCE_FORBIDDEN", f"Only a human may accept {task.identifier}.", reason="human_only")
    else:
        judgement = _approval(task, reviews)
    if judgement and judgement["author_id"] == caller.id and not caller.is_human:
        message = f"{caller.display_name} wrote the verdict, so someone else must close {task.identifier}."
        raise refusal("ACCEPTANCE_FORBIDDEN", message, reason="verdict_author")


def check_children(task: Task, children: list[Task]) -> None:
    if unfinished := [child.identifier for child in children if not child.is_finished]:
        message = f"{task.identifier} has open children. Finish or cancel {', '.join(unfinished)}."
        raise refusal("CHILDREN_OPEN", message, children=unfinished)


def check_coverage(criteria: list[str], report: Json | None) -> None:
    if report is None:
        if criteria:
            raise refusal("ACCEPTANCE_UNVERIFIED", "A card with criteria needs a report for this round to be done.")
        return
    asked, answered = set(map(fold, criteria)), {fold(item["text"]) for item in report["acceptance"]}
    missing = [text for text in criteria if fold(text) not in answered]
    blocking = [item["text"] for item in items_with(report, *SHORTFALLS)]
    if missing or blocking:
        raise refusal(
            "ACCEPTANCE_INCOMPLETE",
            f"The report leaves criteria open: {len(missing)} unanswered, {len(blocking)} not met.",
            missing=missing,
            blocking=blocking,
            extra=[item["text"] for item in report["acceptance"] if fold(item["text"]) not in asked],
        )


def check_review_evidence(review: Task, original: Task, report: Json) -> None:
    if verdict(report) == "APPROVE":
        check_coverage(original.acceptance + review.acceptance, report)
        check_citations(report)
        if not has_anchor(report, "command"):
            message = "An approval must show a command that the reviewer ran. Add a command anchor."
            raise refusal("ACCEPTANCE_INCOMPLETE", message, reason="command_required")


def _approval(task: Task, reviews: list[Review]) -> Json:
    """The report that approves the card. Among several verdicts the newest counts."""
    standing = [review for review in reviews if review.card.status != Status.CANCELED]
    judged = {review.report["id"]: (review.card, review.report) for review in standing if review.report}
    verdicts = [judged[report_id] for report_id in sorted(judged) if verdict(judged[report_id][1])]
    pending = [review.card for review in standing if not verdict(review.report) and not review.card.is_finished]
    if verdicts and verdict(verdicts[-1][1]) == "APPROVE":
        card, report = verdicts[-1]
        if task.acceptance_mode != "human" or card.is_finished:
            return report
        pending = [card]
    if pending:
        message = f"{task.identifier} waits for its review {pending[0].identifier} to finish."
        raise refusal("REVIEW_PENDING", message, round=task.delivery_round, review=pending[0].identifier)
    message = f"{task.identifier} needs an approving review of round {task.delivery_round}."
    raise refusal("REVIEW_REQUIRED", message, round=task.delivery_round)
