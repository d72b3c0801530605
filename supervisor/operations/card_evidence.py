"""A card's warnings, and the other evidence about its work, as the views' JSON has them. Pure."""

from dataclasses import asdict
from itertools import zip_longest

from loopstate.lifecycle.record import CardWarning, JobRecord, Work
from supervisor.foundation.config import Config
from supervisor.foundation.vocabulary import Json
from supervisor.loop.board_sync.evidence_text import by_weight, remarks_on, warning_lines


def warnings_of(job: JobRecord | None, landing: JobRecord | None, *more: CardWarning | None) -> list[CardWarning]:
    """Those of the card's work and of its landing."""
    return by_weight([*(each for record in (job, landing) if record for each in record.work.warnings), *more])


def warning_as_json(config: Config, warning: CardWarning) -> Json:
    return {**asdict(warning), "text": config.redact(warning.text)}


def delivered_work(job: JobRecord | None, *, has_moved: bool) -> Json:
    """What is known of the delivery beside its checks and warnings. None of it is true of a branch that has moved."""
    work = job.work if job and job.delivery and not has_moved else Work()
    return {
        "summary": work.summary or None,
        "answer": work.answer or None,
        "plan": [
            {**asdict(card), "after": [place + 1 for place in card.after], "identifier": identifier}
            for card, identifier in zip_longest(work.plan, work.queued)
        ],
        "new_tests": work.new_tests,
        "swept": list(work.swept),
        "remarks": remarks_on(work),
    }


def rest_of_conclusion(report: Json | None, job: JobRecord | None) -> str | None:
    """The conclusion of the board's report, without the warnings and remarks that a view shows by themselves."""
    if not (report and report.get("conclusion")) or (job and job.delivery and job.work.answer):
        return None
    shown = {*warning_lines(job.work), *remarks_on(job.work)} if job and job.delivery else set()
    return "\n".join(line for line in str(report["conclusion"]).split("\n") if line not in shown)
