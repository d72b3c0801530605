"""What a card's own agent is told. Pure."""

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.brief import card_dir, card_file, task_dir_name
from supervisor.foundation.text import one_line
from supervisor.loop.host.paths import branch_of
from supervisor.loop.jobs import prompts, questions


def prompt_for(job: JobRecord) -> str:
    branch, question_file = branch_of(job), card_dir(job.identifier) / questions.QUESTION_FILE
    in_worktree = [
        f"Work only in this git worktree, and commit on its branch, {branch}.",
        "Change no other branch, and do not push.",
    ]
    rules = [
        "You work unattended, so make sensible choices and say what they were. Only if you cannot go on without a "
        f"human's decision, write your question to {question_file} and end your turn. It will be answered.",
        f"The card's brief, with its comments, is {card_file(job.identifier)}. Keep any notes beside it.",
        *(in_worktree if branch else ["Work only in this folder."]),
        *(f"When you finish, this check is run and must pass: {check}" for check in job.recipe.verify),
        "If you start a server, use $PORT. The ports in $MEERKAT_PORTS are yours alone.",
        "End with a short summary of what you changed, for the person who reviews it.",
    ]
    earlier = ""
    if job.work.summary or job.work.exit_code is not None or job.tries.interruptions:
        earlier = "Work on this card has begun before. Look at the files and the git history, and go on from there."
        earlier += f" The last words then were: {one_line(job.work.summary, 2000)}" if job.work.summary else ""
    return prompts.compose(job, f"Meerkat gives you card {task_dir_name(job.identifier)}", rules, earlier)
