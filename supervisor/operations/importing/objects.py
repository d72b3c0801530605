"""JSON Lines, or a JSON array, of cards or of GitHub issues. Pure."""

import json
import re
from collections.abc import Iterator

from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import Json
from supervisor.operations.importing.rows import LIST_FIELDS, Reading, Row, field_names, gather, quoted, unix_lines

MAX_KEYS = 100
_GAP = re.compile(r"[\s,\ufeff]*")
_WRAPPER = re.compile(r'\s*\{\s*"(?:cards|tasks|issues|items)"\s*:\s*(?=\[\s*\{)')


class _Pairs(dict[str, object]):
    """An object that remembers a key that was given twice, which a plain one would silently drop."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _number(text: str) -> float:
    """Data frames write the id 12 as 12.0."""
    return int(number) if (number := float(text)).is_integer() else number


_DECODER = json.JSONDecoder(object_pairs_hook=_Pairs, parse_float=_number, strict=False)


def read_objects(text: str) -> Reading:
    reading = Reading()
    for line, value in json_values(_without_wrapper(text), reading):
        if not isinstance(value, _Pairs) or len(value.pairs) > MAX_KEYS:
            reading.refuse(line, 'This is no card. Write one as an object, such as {"title": "Fix the login"}.')
        elif "number" in value:
            _read_issue(line, value, reading)
        else:
            _read_card(line, value.pairs, reading)
    return reading


def _without_wrapper(text: str) -> str:
    """The array of ``{"cards": [...]}``, on the lines where it was."""
    if (opening := _WRAPPER.match(text)) and (inner := text[opening.end() :].rstrip()).endswith("}"):
        return "\n" * opening[0].count("\n") + inner[:-1] if inner[:-1].rstrip().endswith("]") else text
    return text


def json_values(text: str, reading: Reading) -> Iterator[tuple[int, object]]:
    """One value at a time, also inside an array, so that each has its line."""
    at, line, in_array = 0, 1, False
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        start = gap.end()
        line += text.count("\n", at, start)
        if text[start] == ("]" if in_array else "["):
            at, in_array = start + 1, not in_array
            continue
        try:
            value, at = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            # Only JSON Lines has a next place to go on from.
            at = len(text) if in_array or (following := text.find("\n{", start)) < 0 else following
            place = min(getattr(error, "pos", start), at)
            cause = getattr(error, "msg", "too long or too deep").removesuffix(" at").removesuffix(" starting")
            reading.refuse(line + text.count("\n", start, place), f"This is not valid JSON ({cause}). Correct it.")
            in_array = False
        else:
            yield line, value
        line += text.count("\n", start, at)
    if in_array:
        reading.refuse(line, "The array has no closing ]. Check that the file is complete.")


def _read_card(line: int, pairs: list[tuple[str, object]], reading: Reading) -> None:
    texts = []
    for name, (key, value) in zip(reading.fields_for(line, [key for key, _ in pairs]), pairs, strict=True):
        for item in value if isinstance(value, list) and name in LIST_FIELDS else [value]:
            if isinstance(item, str) or (type(item) is int and name in ("id", "after", "title")):
                texts.append((name, unix_lines(str(item))))
            elif name and item is not None:
                expected = "a string or a list of strings" if name in LIST_FIELDS else "a string"
                return reading.refuse(line, f"{quoted(key)} must be {expected}.")
    return reading.add(Row(line, gather(texts)))


def _read_issue(line: int, issue: Json, reading: Reading) -> None:
    """Strangers write issues, so all that one can give is a title and a body."""
    number, title, body = issue["number"], issue.get("title"), issue.get("body") or ""
    if not re.fullmatch(r"[0-9]{1,18}", str(number)) or not isinstance(title, str) or not isinstance(body, str):
        remedy = "List issues with: gh issue list --json number,title,body,labels"
        return reading.refuse(line, f"A GitHub issue needs a whole number, and text for its title and body. {remedy}")
    keys = list(issue)
    for key, name in zip(keys, field_names(keys), strict=True):
        if name not in (None, "title", "body", "id"):
            return reading.refuse(line, f'An object with a "number" is a GitHub issue, and cannot set {quoted(key)}.')
    labels = issue["labels"] if isinstance(issue.get("labels"), list) else []
    names = ", ".join(str(label.get("name") or "" if isinstance(label, dict) else label) for label in labels)
    source = f"GitHub issue #{number}" + (f", labelled: {names}" if names else "")
    closed = [("status", "closed")] if str(issue.get("state")).casefold() == "closed" else []
    values = gather([("title", printable(title)), ("body", printable(f"{body.rstrip()}\n\n{source}")), *closed])
    return reading.add(Row(line, values, issue=int(number)))
