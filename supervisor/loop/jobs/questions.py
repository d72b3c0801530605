"""An agent's questions, and what people have said since it last heard from us."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopstate.files import write_atomic
from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.brief import card_dir, has_links_on_way
from supervisor.foundation.text import decode, one_line, printable
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Json
from supervisor.loop.board_sync.messages import FOR_PEOPLE, NOTE_KEY
from supervisor.loop.host.paths import working_directory, worktree_of

QUESTION_FILE = "question.md"
MAX_QUESTION_BYTES = 8000
MAX_NEWS = 16_000
MAX_FEEDBACK = 8  # comments
FEEDBACK_LENGTH = 800
_VERBS = {"question": "asked", "change": "sent the work back", "decision": "answered"}
_NEWS = {"change": "sent the work back. Change it as asked, without weakening a test, and say what you did"}
_FROM_THE_BOARD = "asked.md"  # a question that the agent put on the board itself, while it has no answer


def is_question_file(name: str) -> bool:
    """Agents are told to write question.md, and some choose another case or ending, or the plural."""
    return Path(name).stem.casefold() in ("question", "questions")


def _files(job: JobRecord) -> list[Path]:
    folder = working_directory(job) / card_dir(job.identifier)
    if has_links_on_way(worktree.path if (worktree := worktree_of(job)) else working_directory(job), folder):
        return []
    return [*sorted(file for file in folder.glob("*") if is_question_file(file.name)), folder / _FROM_THE_BOARD]


def written_question(job: JobRecord) -> str | None:
    for file in _files(job):
        # A confined agent could otherwise have us read it a file that it cannot see, or wait on a pipe.
        with suppress(OSError), open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
            if text := printable(decode(opened.read(MAX_QUESTION_BYTES) or b"")).strip():
                return text
    return None


def clear_question(job: JobRecord) -> None:
    for file in _files(job):
        with suppress(OSError):
            file.unlink()


async def copy_boards_question(board: BoardClient, job: JobRecord) -> Json | None:
    """Put a question that the agent asked through `taskctl` beside its brief, where every view finds it."""
    question, files = _open_question(await board.comments(job.id)), _files(job)
    if not files:
        return None
    file = files[-1]
    if question is None or str(question.get("created_at")) <= job.conversation.comments_read_until:
        file.unlink(missing_ok=True)
        return None
    write_atomic(file, str(question.get("body")), durable=False)
    return question


def with_news(job: JobRecord, comments: Sequence[Json]) -> JobRecord:
    """Add the new comments to the agent's next message. A rejection, an answer and a hint all reach it this way."""
    conversation, room, news = job.conversation, MAX_NEWS, list[str]()
    for comment in reversed(comments):
        is_others = _author(comment).casefold() != job.spec.claim.actor.casefold()
        is_news = is_note(comment) or (is_others and comment.get("kind") != "question" and not _is_for_people(comment))
        if is_news and str(comment.get("created_at")) > conversation.comments_read_until:
            body = str(comment.get("body"))
            if not is_note(comment):  # a note is shown as read, so it is never cut
                body, room = body[-room:] if room > 0 else "", room - len(body)
            news += [f"{_author(comment)} {_NEWS.get(str(comment.get('kind')), 'wrote')}:\n{body}"] if body else []
    read_until = max([conversation.comments_read_until, *(str(comment.get("created_at")) for comment in comments)])
    message = "\n\n".join(filter(None, [conversation.next_message, *reversed(news)]))
    return job.with_conversation(next_message=message or None, comments_read_until=read_until)


def is_note(comment: Json) -> bool:
    return any(str(ref).startswith(NOTE_KEY) for ref in comment.get("refs") or ())


def feedback_in(comments: Sequence[Json]) -> tuple[str, ...]:
    """The last things that people have said about a card, one line each, with the questions that they answered."""
    return tuple(
        f"{one_line(_author(comment), 50)} {_VERBS.get(str(comment.get('kind')), 'wrote')}: "
        + one_line(str(comment.get("body")), FEEDBACK_LENGTH)
        for comment in comments
        if comment.get("kind") in ("question", "decision") or (comment.get("author") or {}).get("kind") == "human"
        if not _is_for_people(comment)
    )[-MAX_FEEDBACK:]


def _is_for_people(comment: Json) -> bool:
    return any(str(ref).startswith(FOR_PEOPLE) for ref in comment.get("refs") or ())


def _open_question(comments: Sequence[Json]) -> Json | None:
    """The last question, if nobody else has written since."""
    for comment in reversed(comments):
        if comment.get("kind") == "question":
            later = comments[comments.index(comment) + 1 :]
            return comment if all(_author(each) == _author(comment) for each in later) else None
    return None


def _author(comment: Json) -> str:
    return str((comment.get("author") or {}).get("display_name") or "Someone")
