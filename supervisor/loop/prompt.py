"""What an agent is told. Pure."""

from loopstate.job import Job, Lane
from supervisor.foundation.brief import card_dir, card_file, task_dir_name
from supervisor.foundation.text import one_line
from supervisor.loop.workplace import branch_of

QUESTION_FILE = "question.md"
DIFF_FILE = "changes.diff"
VERDICT_RULE = (
    "Begin your final message with a line of its own that is either `VERDICT: APPROVE` or `VERDICT: REJECT`. After a "
    "rejection, say briefly what must be fixed; the author gets those words. Reject for faults, not for taste."
)


def prompt_for(job: Job) -> str:
    """It always opens with a line of ours, since a CLI may run a first line such as ``/clear`` as its own command."""
    order, identifier = job.order, task_dir_name(job.order.identifier)
    news = f"This has happened since your last turn, and needs you:\n\n{job.feedback}" if job.feedback else ""
    if job.conversation and job.knows_card:
        news = news or "Your last turn was cut short. See what state the files are in, and finish."
        return _paragraphs(f"This is Meerkat again, about card {identifier}.", news)
    opening, rules = {
        Lane.REVIEWER: ("Meerkat asks you to review the work on a card", _reviewers_rules),
        Lane.DIRECTOR: (f"Meerkat asks you to answer a question about card {identifier}", _directors_rules),
    }.get(job.lane, (f"Meerkat gives you card {identifier}", _workers_rules))
    criteria = ["It is done when:", *(f"- {criterion}" for criterion in order.criteria)] if order.criteria else []
    earlier = ""
    if job.lane == Lane.WORKER and (job.summary or job.work_exit_code is not None or job.interruptions):
        earlier = "Work on this card has begun before. Look at the files and the git history, and go on from there."
        earlier += f" The last words then were: {one_line(job.summary, 2000)}" if job.summary else ""
    return _paragraphs(
        f"{opening}. Its title and description follow.\n{order.title}\n{order.description}",
        "\n".join(criteria),
        order.instructions,
        "\n".join(f"- {rule}" for rule in rules(job)),
        earlier,
        news,
    )


def _workers_rules(job: Job) -> list[str]:
    folder = card_dir(job.order.identifier)
    rules = [
        "You work unattended, so make sensible choices and say what they were. Only if you cannot go on without a "
        f"human's decision, write your question to {folder / QUESTION_FILE} and end your turn. It will be answered.",
        f"The card's brief, with its comments, is {card_file(job.order.identifier)}. Keep any notes beside it.",
    ]
    if branch := branch_of(job):
        rules.append(f"Work only in this git worktree, and commit on its branch, {branch}.")
        rules.append("Change no other branch, and do not push.")
    else:
        rules.append("Work only in this folder.")
    rules += [f"When you finish, this check is run and must pass: {check}" for check in job.order.recipe.verify]
    rules.append("If you start a server, use $PORT. The ports in $MEERKAT_PORTS are yours alone.")
    rules.append("End with a short summary of what you changed, for the person who reviews it.")
    return rules


def _reviewers_rules(job: Job) -> list[str]:
    order = job.order
    checks = [f"This check passed on that commit: {check}" for check in order.recipe.verify]
    return [
        f"This folder is a copy of the author's commit, {order.work_tip}. Nothing that you change here is kept.",
        f"The diff is in {card_dir(order.identifier) / DIFF_FILE}, or run `git diff {order.work_start} HEAD`.",
        *(checks or ["The card has no check, so nothing has run this work."]),
        f"The author said: {one_line(order.work_report, 4000) or 'nothing'}",
        VERDICT_RULE,
    ]


def _directors_rules(job: Job) -> list[str]:
    return [
        f"The card's agent asks: {job.order.work_report}",
        "Read what you need, and change nothing.",
        "If the decision is yours to make, begin your final message with `ANSWER:` and give it. If it is a human's, as "
        "with scope, security or data, reply `ESCALATE`.",
    ]


def commit_message(job: Job) -> str:
    return f"{one_line(job.order.title, 72)}\n\nCard: {one_line(job.order.identifier)}"


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"
