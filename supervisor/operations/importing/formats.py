"""Which format a text is in, and reading it as that. Pure."""

import re

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import printable
from supervisor.operations.importing import doubts
from supervisor.operations.importing.foreign.adapters import read_foreign
from supervisor.operations.importing.markdown import read_markdown
from supervisor.operations.importing.objects import read_objects
from supervisor.operations.importing.rows import Reading, unix_lines
from supervisor.operations.importing.table import find_header, read_table

_JSON = re.compile(r'\s*(?:\[\s*(?:\{|\]\s*\Z)|\{\s*["}])')
_MARKDOWN = re.compile(r"^(?: {0,3}(?:#{1,6}\s|```|~~~|---|===)|[ \t]*(?:[-*+]|\d+[.)])[ \t\xa0])", re.MULTILINE)
# It would pass for a Markdown list, of cards whose titles begin with "title:".
_YAML = re.compile(r"\s*(?:\w+:\n *)?- (?:title|id): ")
_FENCED = re.compile(r"(\s*)(`{3,})\w*[ \t]*(\n.*\n)\2\s*", re.DOTALL)
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}


def read_cards(text: str, suffix: str = "", forced: str | None = None, path: str = "") -> Reading:
    """Read a plan of ours or of another tool. ``forced`` is a format of ours, and ``path`` is for the cards to name."""
    text = unix_lines(text).lstrip("\ufeff")
    if "\0" in text:
        raise MeerkatError("The file is not text. If it is a workbook, save the sheet as CSV and import that.")
    if not text.strip():
        raise MeerkatError("The file is empty. Check that it is the right one, or the command that wrote it.")
    text = _unwrapped(printable(text) if "\x1b" in text else text)
    if not forced and (suffix.lower() in (".yaml", ".yml") or _YAML.match(text)) and not _JSON.match(text):
        raise MeerkatError("The file is YAML, which is not read. Convert it to JSON, or write a Markdown checklist.")
    found = forced or _detect(text, _SUFFIXES.get(suffix.lower()))
    if forced:
        reading = _read_ours(text, forced)
    elif foreign := read_foreign(text, found, path):
        reading = foreign
    else:
        if found == "json":
            doubts.refuse_nested_plan(text)
        reading = _read_ours(text, found)
        doubts.refuse_document(text, reading.rows)
        reading.notes += doubts.open_by_mistake(reading.rows)
    reading.wants_order = doubts.wants_order(text, reading.rows)
    return reading


def _read_ours(text: str, found: str) -> Reading:
    if found in ("json", "jsonl"):
        return read_objects(text)
    # Read in any other way, a line of a stranger's issue could pass for a field.
    if _JSON.match(text):
        raise MeerkatError(f"The file is JSON, not {found}. Leave out --format.")
    if found in ("csv", "tsv"):
        return read_table(text)
    return read_markdown(text, None if found == "markdown" else found)


def _unwrapped(text: str) -> str:
    """A plan copied from a chat comes inside one code fence. Its lines keep their numbers."""
    match = _FENCED.fullmatch(text)
    return match[1] + match[3] if match and f"\n{match[2]}" not in match[3] else text


def _detect(text: str, by_name: str | None) -> str:
    """The content decides. The name settles a doubt, and whose error a broken file gets."""
    if _JSON.match(text):
        return "json"
    if _is_only_a_table(text):
        return "csv"
    markdown = _MARKDOWN.search(text)
    header = find_header(text[: markdown.start()] if markdown and by_name != "csv" else text)
    if header and (by_name == "csv" or header.known > 1 or (header.line == 1 and not markdown)):
        return "csv"
    if by_name and not (markdown and not text[: markdown.start()].strip()):
        return by_name
    return "markdown"


def _is_only_a_table(text: str) -> bool:
    """A Markdown table of cards, at most under a title, which would otherwise be the one card."""
    first, *rest = filter(None, map(str.strip, text.split("\n"))) if text.strip() else [""]
    return bool(rest and first.startswith(("#", "|")) and all(line[0] == "|" for line in rest) and find_header(text))
