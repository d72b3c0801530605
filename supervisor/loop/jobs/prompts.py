"""The frame of every prompt. Each type of job brings its own opening and rules. Pure."""

from collections.abc import Sequence

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.attachments import path_in_worktree
from supervisor.foundation.brief import task_dir_name


def compose(
    job: JobRecord, opening: str, rules: Sequence[str], background: Sequence[str] = (), instruction: str = ""
) -> str:
    """The prompt for the job's next turn. A conversation that has read the card is told only the news.

    ``background`` is paragraphs that follow the rules. ``instruction`` follows any news, and says what to do.

    It always opens with a line of ours, since a CLI may run a first line such as ``/clear`` as its own command.
    """
    card, conversation = job.spec.card, job.conversation
    has_had_turn = conversation.id or job.work.exit_code is not None or job.spec.claim.round > 1
    lead = "This has happened since your last turn, and needs you:" if has_had_turn else "This has been added since:"
    news = conversation.next_message and "\n\n".join(filter(None, [lead, conversation.next_message, instruction]))
    if conversation.id and conversation.has_read_card:
        news = news or "Your last turn was cut short. See what state the files are in, and finish."
        return _paragraphs(f"This is Meerkat again, about card {task_dir_name(card.identifier)}.", news)
    return _paragraphs(
        f"{opening}. Its title and description follow.\n{card.title}\n{card.description}",
        listing("It is done when:", card.criteria),
        listing(
            "These files are attached:",
            [str(path_in_worktree(card.identifier, each)) for each in conversation.attachments],
        ),
        job.spec.agent.instructions,
        job.spec.checkout.instructions and f"The project's own instructions:\n{job.spec.checkout.instructions}",
        "\n".join(f"- {rule}" for rule in rules),
        *background,
        listing("This was said about the card, oldest first:", conversation.history if has_had_turn else ()),
        news,
    )


def listing(heading: str, items: Sequence[str]) -> str:
    """A list under its heading, or nothing if it is empty. An item that quotes someone must be one line already."""
    return "\n".join([heading, *(f"- {item}" for item in items)]) if items else ""


def _paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"
