"""The frame of every prompt. Each type of job brings its own opening and rules. Pure."""

from collections.abc import Sequence

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.brief import task_dir_name


def compose(job: JobRecord, opening: str, rules: Sequence[str], history: str = "") -> str:
    """The prompt for the job's next turn. A conversation that has read the card is told only the news.

    It always opens with a line of ours, since a CLI may run a first line such as ``/clear`` as its own command.
    """
    card, conversation = job.spec.card, job.conversation
    news = (
        conversation.next_message
        and f"This has happened since your last turn, and needs you:\n\n{conversation.next_message}"
    )
    if conversation.id and conversation.has_read_card:
        news = news or "Your last turn was cut short. See what state the files are in, and finish."
        return _paragraphs(f"This is Meerkat again, about card {task_dir_name(card.identifier)}.", news)
    criteria = ["It is done when:", *(f"- {criterion}" for criterion in card.criteria)] if card.criteria else []
    return _paragraphs(
        f"{opening}. Its title and description follow.\n{card.title}\n{card.description}",
        "\n".join(criteria),
        job.spec.agent.instructions,
        "\n".join(f"- {rule}" for rule in rules),
        history,
        news,
    )


def _paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"
