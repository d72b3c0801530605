"""The shape of a Markdown document, and whether its cards are its boxes or its headings. Pure."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from markdown_it.tree import SyntaxTreeNode

from supervisor.operations.importing.markdown_fields import BOX, BULLET, Passage, own_blocks, parse, read_passage, span
from supervisor.operations.importing.rows import SHARED_FIELDS, BadFile, Problem

ITEM = re.compile(rf"(?P<bullet>{BULLET})(?P<box>{BOX})?(?P<title>.*)")
_CRITERIA_HEADING = re.compile(r"acceptance( criteria)?|criteria|done when|definition of done", re.IGNORECASE)


@dataclass(frozen=True)
class Section:
    """A heading and the lines up to the next one. What precedes the first heading has level 0."""

    level: int
    title: str
    start: int
    text: range
    items: Sequence[range]  # the boxes, or the list items of a document that has no boxes
    intro: Passage  # the fields before the first of those
    has_intro: bool  # whether there is prose there too


@dataclass(frozen=True)
class Outline:
    sections: Sequence[Section]
    has_boxes: bool
    strays: Sequence[int]  # where text begins that lies among the boxes, and belongs to none
    unclosed: Sequence[int]

    @property
    def card_level(self) -> int:
        """That of the top headings. One that comes first, and stands above all the others, is the title."""
        levels = sorted(section.level for section in self.sections[1:]) or [1]
        return levels[1] if len(levels) > 1 and self.sections[1].level < levels[1] else levels[0]

    def chapters(self) -> list[list[Section]]:
        """Each heading that could be a card, with the sections under it."""
        chapters: list[list[Section]] = []
        level = self.card_level
        for section in self.sections:
            if section.level == level:
                chapters.append([section])
            elif section.level > level and chapters:
                chapters[-1].append(section)
        return chapters

    def layout(self) -> str:
        chapters, headings = self.chapters(), self.sections[1:]
        if any(re.match(BOX, chapter[0].title) for chapter in chapters):
            return "headings"
        if not self.has_boxes:
            is_bare_list = len(headings) <= 1 and self.sections[-1].items and not self.sections[-1].has_intro
            return "checklist" if is_bare_list else "headings"
        listing = [chapter for chapter in chapters if any(section.items for section in chapter)]
        introduced = [chapter for chapter in listing if chapter[0].has_intro]
        if not introduced or len(headings) == 1:
            return "checklist"
        if len(introduced) == len(listing) <= len(chapters) / 2 and all(each[0].has_intro for each in chapters):
            return "headings"
        remedy = "Say which with --format headings or --format checklist."
        message = f"This heading could be a card, or each box under it could be one. {remedy}"
        raise BadFile([Problem(introduced[0][0].start + 1, message)])


def outline(lines: Sequence[str]) -> Outline:
    tree = parse(lines)
    items = {
        span(block).start: (span(block), bool(match["box"]))
        for block in own_blocks(tree)
        if block.type == "list_item" and (match := ITEM.match(lines[span(block).start]))
    }
    parts, boxes, others = list(_headings(tree, lines)), set[int](), set[int]()
    for _, title, _, text in parts:
        passage = read_passage(lines[text.start : text.stop], SHARED_FIELDS)
        free = [index for index in text if index in items and index - text.start not in passage.taken]
        if not _CRITERIA_HEADING.fullmatch(title.strip(":*")):
            boxes.update(index for index in free if items[index][1])
            others.update(index for index in free if not items[index][1])
    cards = {item.start: item for item in _outermost(items[index][0] for index in sorted(boxes or others))}
    sections = []
    for level, title, start, text in parts:
        own = [cards[index] for index in text if index in cards]
        before = lines[text.start : own[0].start if own else text.stop]
        intro = read_passage(before, SHARED_FIELDS)
        has_intro = any(line.strip(" \t-") for index, line in enumerate(before) if index not in intro.taken)
        sections.append(Section(level, title, start, text, own, intro, has_intro))
    tops = _outermost(items[index][0] for index in sorted(boxes | others))
    strays = [item.start for item in tops if not any(index in cards for index in item)]
    strays += [
        span(block).start
        for above, block in pairwise(tree.children)
        if above.type.endswith("_list") and block.type in ("paragraph", "fence", "blockquote")
        if any(index in cards for index in span(above))
    ]
    unclosed = [span(block).start for block in tree.children if is_unclosed(block)]
    return Outline(sections, bool(boxes), strays, unclosed)


def _headings(tree: SyntaxTreeNode, lines: Sequence[str]) -> Iterator[tuple[int, str, int, range]]:
    level, title, start, below = 0, "", 0, 0
    for block in (block for block in tree.children if block.type == "heading"):
        words, at = block.children[0].content, span(block)
        # To Markdown, text with a rule right under it is a heading. Its writer meant the end of a card.
        if block.markup == "-" and (re.search(r"\n|^[a-z]+: |\.$", words) or (level and at.start == below)):
            continue
        yield level, title, start, range(below, at.start)
        level, title, start, below = int(block.tag[1]), words, at.start, at.stop
    yield level, title, start, range(below, len(lines))


def _outermost(spans: Iterable[range]) -> list[range]:
    kept: list[range] = []
    for each in spans:
        if not kept or each.start not in kept[-1]:
            kept.append(each)
    return kept


def is_unclosed(block: SyntaxTreeNode) -> bool:
    if block.type == "fence":
        return len(span(block)) < block.content.count("\n") + 2
    return block.type == "html_block" and block.content.lstrip().startswith("<!--") and "-->" not in block.content
