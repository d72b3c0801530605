"""An agent's questions, and what people have said since it last heard from us."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.alerts import Alert
from loopstate.files import write_atomic
from loopstate.job import Job, Lane, Phase, Recipe
from supervisor.foundation.brief import card_dir, task_dir_name
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import decode, printable
from supervisor.foundation.vocabulary import Json, Status
from supervisor.loop import policy
from supervisor.loop.context import Context
from supervisor.loop.intents import FOR_PEOPLE
from supervisor.loop.sites import installed_kinds
from supervisor.loop.workplace import working_directory

ANSWER_WITH = "Answer with: "
MAX_QUESTION_BYTES = 8000
MAX_NEWS = 16_000
_FROM_THE_BOARD = "asked.md"  # a question that the agent put on the board itself, while it has no answer


def _files(job: Job) -> list[Path]:
    """Agents are told to write question.md, and some choose another case or ending."""
    folder = working_directory(job) / card_dir(job.order.identifier)
    return [*sorted(folder.glob("[qQ][uU][eE][sS][tT][iI][oO][nN]*")), folder / _FROM_THE_BOARD]


def written_question(job: Job) -> str | None:
    for file in _files(job):
        with suppress(OSError), file.open("rb") as opened:
            if text := printable(decode(opened.read(MAX_QUESTION_BYTES))).strip():
                return text
    return None


def clear_question(job: Job) -> None:
    for file in _files(job):
        with suppress(OSError):
            file.unlink()


def asks(card: str, question: str | None) -> str:
    return f"asks: {question}\n{ANSWER_WITH}meerkat answer {card} TEXT"


def question_alert(job: Job, question: str, key: str) -> Alert:
    card = job.order.identifier
    return Alert(f"question:{key}", "question", f"{card} {asks(card, question)}", card)


def _author(comment: Json) -> str:
    return str((comment.get("author") or {}).get("display_name") or "Someone")


def with_news(job: Job, comments: Sequence[Json]) -> Job:
    """A rejection, an answer and a remark on a blocked card all reach the agent this way."""
    news = [
        f"{_author(comment)} wrote:\n{comment.get('body')}"
        for comment in comments
        if str(comment.get("created_at")) > job.heard_until
        and comment.get("kind") != "question"
        and _author(comment).casefold() != job.order.actor.casefold()
        and not any(str(ref).startswith(FOR_PEOPLE) for ref in comment.get("refs") or ())
    ]
    heard_until = max([job.heard_until, *(str(comment.get("created_at")) for comment in comments)])
    feedback = "\n\n".join(filter(None, [job.feedback, *news]))[-MAX_NEWS:]
    return replace(job, feedback=feedback or None, heard_until=heard_until)


def open_question(comments: Sequence[Json]) -> Json | None:
    """The last question, if nobody else has written since."""
    for comment in reversed(comments):
        if comment.get("kind") == "question":
            later = comments[comments.index(comment) + 1 :]
            return comment if all(_author(each) == _author(comment) for each in later) else None
    return None


async def _copy_boards_question(context: Context, job: Job) -> Json | None:
    question = open_question(await context.board.comments(job.id))
    file = _files(job)[-1]
    if question is None or str(question.get("created_at")) <= job.heard_until:
        file.unlink(missing_ok=True)
        return None
    write_atomic(file, str(question.get("body")), durable=False)
    return question


async def look_for_question(context: Context, job: Job) -> Alert | None:
    """A role skill asks through taskctl, and waits inside its run. The director hears it first, if there is one."""
    if (question := await _copy_boards_question(context, job)) is None:
        return None
    text, key = str(question.get("body")), f"ask:{question.get('id')}"
    director = context.roles.director
    kind = next((kind for kind in installed_kinds(context.config) if kind in director), None)
    if kind is None:
        return question_alert(job, text, key)
    if context.store.queue.job(key) is None:
        order = replace(
            job.about(None),
            # A folder of its own: the card has its one agent, and the checkout is the user's.
            folder=str(context.config.state.path / "director" / task_dir_name(job.order.identifier)),
            repository=None,
            recipe=Recipe(),
            kind=kind,
            is_pinned=True,
            instructions=f"You are the director. Follow {director[kind]}. The work is in {working_directory(job)}.",
            work_report=text,
        )
        with context.store.change():
            context.store.queue.save(Job(key, Lane.DIRECTOR, order, Phase.PREPARE, is_parked=True))
        context.tick_bell.ring()
    return None


async def after_agents_turn(context: Context, job: Job) -> Job | policy.Decision:
    """An agent that has taskctl may have moved its card. Any other may have left a question."""
    status = None
    with suppress(MeerkatError):
        if job.order.shim and job.lane == Lane.WORKER:
            await _copy_boards_question(context, job)
        card = await context.board.card(job.id) if job.order.shim else context.mirror.cards.get(job.id)
        status = card.status if card and card.mark == job.order.mark else None
    if status in (Status.AWAITING, Status.BLOCKED):
        return policy.drop(job, f"The card was moved to {status} while its agent worked.")
    if status == Status.IN_REVIEW:
        return policy.succeed(job) if job.lane == Lane.REVIEWER else job
    return replace(job, question=written_question(job)) if job.lane == Lane.WORKER else job
