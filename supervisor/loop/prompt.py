"""What an agent is told. Pure."""

from loopstate.job import Job
from supervisor.foundation.brief import card_file, task_dir_name
from supervisor.foundation.text import one_line
from supervisor.loop.workplace import branch_of


def prompt_for(job: Job) -> str:
    """It always opens with a line of ours, since a CLI may run a first line such as ``/clear`` as its own command."""
    identifier = task_dir_name(job.order.identifier)
    news = f"Meerkat looked at your work, and it is not ready:\n\n{job.feedback}" if job.feedback else ""
    if job.conversation and job.knows_card:
        news = news or "Your last turn was cut short. See what state the files are in, and finish the card."
        return _paragraphs(f"This is Meerkat again, about card {identifier}.", news)
    order = job.order
    criteria = ["It is done when:", *(f"- {criterion}" for criterion in order.criteria)] if order.criteria else []
    earlier = ""
    if job.summary or job.work_exit_code is not None or job.interruptions:
        earlier = "Work on this card has begun before. Look at the files and the git history, and go on from there."
        earlier += f" The last words then were: {one_line(job.summary, 2000)}" if job.summary else ""
    return _paragraphs(
        f"Meerkat gives you card {identifier}. Its title and description follow.\n{order.title}\n{order.description}",
        "\n".join(criteria),
        "\n".join(f"- {rule}" for rule in _rules(job)),
        earlier,
        news,
    )


def _rules(job: Job) -> list[str]:
    rules = [
        "You work unattended: nobody will answer a question, so make sensible choices and say what they were.",
        f"The card's brief, with its comments, is {card_file(job.order.identifier)}. Keep any notes beside it.",
    ]
    if branch := branch_of(job):
        rules.append(f"Work only in this git worktree, and commit on its branch, {branch}. Do not push or merge.")
    else:
        rules.append("Work only in this folder.")
    rules += [f"When you finish, this check is run and must pass: {check}" for check in job.order.recipe.verify]
    rules.append("If you start a server, use $PORT. The ports in $MEERKAT_PORTS are yours alone.")
    rules.append("End with a short summary of what you changed, for the person who reviews it.")
    return rules


def commit_message(job: Job) -> str:
    return f"{one_line(job.order.title, 72)}\n\nCard: {one_line(job.order.identifier)}"


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"
