"""The frame of every prompt. Each type of job brings its own opening and rules. Pure."""

from collections.abc import Sequence

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.brief import task_dir_name


def compose(
    job: JobRecord, opening: str, rules: Sequence[str], background: Sequence[str] = (), instruction: str = ""
) -> str:
    """The prompt for the job's next turn. A conversation that has read the card is told only the news.

    ``background`` is paragraphs that follow the rules. ``instruction`` follows any news, and says what to do.

    It always opens with a line of ours, since a CLI may run a first line such as ``/clear`` as its own command.
    """
    card, conversation = job.spec.card, job.conversation
    news = conversation.next_message and "\n\n".join(
        filter(None, ["This has happened since your last turn, and needs you:", conversation.next_message, instruction])
    )
    if conversation.id and conversation.has_read_card:
        news = news or "Your last turn was cut short. See what state the files are in, and finish."
        return _paragraphs(f"This is Meerkat again, about card {task_dir_name(card.identifier)}.", news)
    return _paragraphs(
        f"{opening}. Its title and description follow.\n{card.title}\n{card.description}",
        listing("It is done when:", card.criteria),
        job.spec.agent.instructions,
        "\n".join(f"- {rule}" for rule in rules),
        *background,
        news,
    )


def listing(heading: str, items: Sequence[str]) -> str:
    """A list under its heading, or nothing if it is empty. An item that quotes someone must be one line already."""
    return "\n".join([heading, *(f"- {item}" for item in items)]) if items else ""


def _paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"
