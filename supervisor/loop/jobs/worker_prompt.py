"""What a card's own agent is told. Pure."""

from collections.abc import Sequence

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.brief import card_dir, card_file, task_dir_name
from supervisor.foundation.text import one_line
from supervisor.loop.host.paths import branch_of
from supervisor.loop.jobs import prompts, questions, retries

MAX_PREDECESSORS = 5
SUMMARY_LENGTH = 800

NOTHING_TO_CHANGE = "NOTHING TO CHANGE"


def prompt_for(job: JobRecord) -> str:
    branch, question_file = branch_of(job), card_dir(job.identifier) / questions.QUESTION_FILE
    in_worktree = [
        f"Work only in this git worktree, and commit on its branch, {branch}.",
        "Change no other branch, do not push, and do not use `git stash`, which the user's checkout shares.",
    ]
    rules = [
        "You work unattended, so make sensible choices and say what they were. Only if you cannot go on without a "
        f"human's decision, write your question to {question_file} and end your turn. It will be answered.",
        f"The card's brief, with its comments, is {card_file(job.identifier)}. Keep any notes beside it.",
        *(in_worktree if branch else ["Work only in this folder."]),
        *(f"When you finish, this check is run and must pass: {check}" for check in job.recipe.verify),
        "Never delete, skip or weaken a test or a check to get a pass. If the card changes what one expects, say so.",
        'If you cannot do the work, say so and why. An honest "I could not" is a good result.',
        *(
            [f"This card recurs. If you have looked and all is well, change nothing, and end with: {NOTHING_TO_CHANGE}"]
            if job.spec.card.recurs
            else []
        ),
        "If you start a server, use $PORT. The ports in $MEERKAT_PORTS are yours alone.",
        "End with a short summary of what you changed, for the person who reviews it.",
    ]
    earlier = ""
    if job.work.summary or job.work.exit_code is not None or job.tries.interruptions:
        earlier = "Work on this card has begun before. Go on from the files, the git history and the brief's comments."
        earlier += f" The last words then were: {one_line(job.work.summary, 2000)}" if job.work.summary else ""
    before = prompts.listing("It comes after other cards, whose agents said:", job.spec.predecessor_summaries)
    opening = f"Meerkat gives you card {task_dir_name(job.identifier)}"
    return prompts.compose(job, opening, rules, [before, earlier], _retry_instruction(job.tries.attempts))


def summaries_of(predecessors: Sequence[JobRecord]) -> tuple[str, ...]:
    """What the agents of a card's predecessors said, one bounded line for each."""
    return tuple(
        f"{one_line(job.identifier)} ({one_line(job.spec.card.title, 100)}): {one_line(summary, SUMMARY_LENGTH)}"
        for job in predecessors
        if job.delivery and (summary := job.work.summary.strip())
    )[:MAX_PREDECESSORS]


def _retry_instruction(failures: int) -> str:
    if not failures:
        return ""
    left = retries.MAX_ATTEMPTS - failures
    attempts = f"You have {left} attempts left, this one included." if left > 1 else "This is your last attempt."
    return f"Find the cause and fix it, without weakening a test, a check or a hook. If you cannot, say why. {attempts}"
