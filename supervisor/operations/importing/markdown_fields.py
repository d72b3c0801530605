"""Telling the ``name: value`` lines of a piece of Markdown from its prose. Pure."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from supervisor.operations.importing.rows import CHOICES, LIST_FIELDS, SHARED_FIELDS, Values, field_names, gather

CARD_FIELDS = ("id", "run", *SHARED_FIELDS)
BULLET = r"[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]+"
BOX = r"\[(?P<mark>[ xX~✓✔-]?)\](?:\s+|$)"
_FIELD = re.compile(
    rf"(?:{BULLET}|[ \t]*)(?P<bold>\*\*|__|)(?P<label>[A-Za-z][\w -]{{0,24}}?)"
    r"(?:(?P=bold):|:(?P=bold))(?:\s+(?P<value>.*))?"
)
_CODE_SPAN = re.compile(r"`([^`]+)`|``(.+)``")
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "reference"])


@dataclass
class Passage:
    values: Values = field(default_factory=dict)
    taken: set[int] = field(default_factory=set)  # the indexes of the lines that hold the fields
    doubtful: list[int] = field(default_factory=list)  # and of those that only look like one


def parse(lines: Sequence[str]) -> SyntaxTreeNode:
    return SyntaxTreeNode(_PARSER.parse("\n".join(lines) + "\n"))


def span(node: SyntaxTreeNode) -> range:
    return range(*node.map or (0, 0))


def own_blocks(node: SyntaxTreeNode) -> Iterator[SyntaxTreeNode]:
    """Every block in order, but for what is quoted."""
    for child in node.children:
        if child.type != "inline":
            yield child
        if child.type != "blockquote":
            yield from own_blocks(child)


def read_passage(lines: Sequence[str], names: Collection[str]) -> Passage:
    """Fields begin or end a paragraph. In the middle of one, such a line is a sentence that happened to wrap."""
    passage, pairs = Passage(), list[tuple[str, str]]()
    if not any(map(_FIELD.fullmatch, lines)):
        return passage
    blocks = list(own_blocks(parse(lines)))
    starting_at = {span(block).start: block for block in reversed(blocks)}
    top = _next_text(lines, 0)
    for block in blocks:
        # A rule right under a paragraph makes a heading of it.
        if block.type != "paragraph" and (block.type, block.markup) != ("heading", "-"):
            continue
        at = span(block)[: None if block.type == "paragraph" else -1]
        shaped = {index: match for index in at if (match := _FIELD.fullmatch(lines[index]))}
        prose = [index for index in at if index not in shaped] or [0]
        for index, match in shaped.items():
            name, value = field_names([match["label"]])[0], (match["value"] or "").strip()
            if name is None or name not in names or index in passage.taken:
                continue
            is_at_top = index == top and "run" in names
            values, end = [_unquoted(value)], index + 1
            if not value and (below := starting_at.get(_next_text(lines, end))):
                values, end = _block_values(below, name, lines)
            if not any(values) or prose[0] < index < prose[-1] or not _is_meant(name, match, is_at_top=is_at_top):
                passage.doubtful.append(index)
                continue
            pairs += [(name, each) for each in values]
            passage.taken.update(range(index, end))
            top = _next_text(lines, end) if index == top else top
    passage.values = gather(pairs)
    return passage


def _is_meant(name: str, match: re.Match[str], *, is_at_top: bool) -> bool:
    """Prose begins with a capital, so after one the value must be something that no sentence would be."""
    value, is_lower = (match["value"] or "").strip(), match["label"].islower()
    is_code = bool(_CODE_SPAN.fullmatch(value))
    if name == "run":
        return is_at_top and is_lower
    if is_lower or name == "criteria":
        return True
    if name in CHOICES:
        return _unquoted(value).casefold() in CHOICES[name]
    if name == "verify":
        return is_code
    return is_at_top and bool(value) and (is_code or " " not in value.replace(", ", ","))


def _block_values(block: SyntaxTreeNode, name: str, lines: Sequence[str]) -> tuple[list[str], int]:
    """What a field with nothing after its colon takes from the code or the list under it."""
    if block.type == "fence" and name in ("run", "verify"):
        return [block.content], span(block).stop
    if block.type.endswith("_list") and name in LIST_FIELDS:
        texts = ("\n".join(lines[index] for index in span(item)) for item in block.children)
        bare = (re.sub(rf"\A{BULLET}(?:{BOX})?", "", text).strip() for text in texts)
        return [_unquoted(" ".join(map(str.strip, text.split("\n")))) for text in bare], span(block).stop
    return [], 0


def _next_text(lines: Sequence[str], start: int) -> int:
    return next((index for index in range(start, len(lines)) if lines[index].strip()), len(lines))


def _unquoted(value: str) -> str:
    return code[1] or code[2] if (code := _CODE_SPAN.fullmatch(value)) else value
