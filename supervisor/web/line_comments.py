"""Comments on lines of a diff, put into words for the agent. Pure."""

from pydantic import BaseModel, TypeAdapter, ValidationError

from supervisor.foundation.errors import UsageError
from supervisor.foundation.text import one_line

MAX_LENGTH = 15_000  # characters in all. A longer rejection would reach the agent without its start
MAX_CODE = 300


class _Comment(BaseModel):
    path: str
    line: int
    is_removed: bool = False
    view: str = ""  # starts with the commit that was shown
    code: str
    text: str


def _named(path: str) -> str:
    return path if path == one_line(path, len(path)) else repr(path)


def with_line_comments(text: str, comments: str, commit: str) -> str:
    """``comments`` is the JSON that the page has collected."""
    try:
        found = TypeAdapter(list[_Comment]).validate_json(comments)
    except ValidationError:
        raise UsageError("The comments on lines cannot be read. Reload the page.") from None
    parts = (
        f"On {_named(each.path)}, {'removed line' if each.is_removed else 'line'} {each.line}"
        f"{'' if each.view.startswith(commit) else ' of an earlier commit'}:\n"
        f"> {one_line(each.code, MAX_CODE)}\n{each.text.strip()}"
        for each in sorted(found, key=lambda each: (each.path, each.line))
        if each.text.strip()
    )
    whole = "\n\n".join(filter(None, [text.strip(), *parts]))
    if found and len(whole) > MAX_LENGTH:
        raise UsageError(
            f"The comments have {len(whole):,} characters, and one round takes {MAX_LENGTH:,}. Shorten them."
        )
    return whole
