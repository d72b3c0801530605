"""The entries of a Markdown list of tasks, for the adapters that read one."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from supervisor.operations.importing.foreign.document import Document
from supervisor.operations.importing.foreign.items import FINISHED, Item, paragraphs
from supervisor.operations.importing.front_matter import read_front_matter
from supervisor.operations.importing.markdown import UNCLOSED, tidy_lines
from supervisor.operations.importing.markdown_fields import CARD_FIELDS, own_blocks, parse, span
from supervisor.operations.importing.outline import is_unclosed

NUMBER = r"\d+(?:\.\d+)*[a-z]?"
_ENTRY = re.compile(r"(?P<indent>\s*)(?:[-*+]|\d{1,9}[.)])\s+(?:\[(?P<mark>.?)\](?!\()(?P<star>\\?\*(?=\s))?\s*)?(.*)")
_CAPITALISED = r"Verify: *`[^`]+`\s*$|Priority: *(?i:low|medium|high|urgent)\s*$"
_OUR_FIELD = re.compile(rf"\s*(?:[-*+] )?(?:(?:{'|'.join(CARD_FIELDS)}|depends on):(?:\s|$)|{_CAPITALISED})")
ONLY_OURS = ("dir", "project", "run")  # fields that no other tool writes, and whose loss would make another card
_RANGE = re.compile(r"(?P<stem>T|(?:\d+\.)*)(?P<first>\d{1,4}) ?[\u2013-] ?(?P=stem)(?P<last>\d{1,4})\b")
_STRUCK = re.compile(r"~~.+~~(?:\s*[(\W].*)?")


@dataclass
class Entry:
    line: int
    indent: int
    mark: str | None  # what its box holds, if it has one
    is_starred: bool
    text: str
    headings: tuple[str, ...]  # those above it, from the outermost
    below: list[str] = field(default_factory=list)

    @property
    def details(self) -> str:
        return re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(self.below))).strip("\n")

    def item(self, title: str, key: str = "") -> Item:
        """A dash in the box means "in progress" to these tools."""
        is_done = self.mark in ("x", "X", "✓", "✔", "✅")
        why = FINISHED if is_done else "cancelled" if _STRUCK.fullmatch(self.text) else ""
        body = paragraphs(self.details, f"Section: {' > '.join(self.headings)}" if self.headings else "")
        return Item(self.line, title, key, body, left_out=why)


class TaskList:
    def __init__(self, document: Document) -> None:
        self.document, self.lines = document, tidy_lines(document.text)
        self.our_fields = [number for number, line in enumerate(self.lines, 1) if _OUR_FIELD.match(line)]
        fields = {number: self.lines[number - 1].partition(":")[0].strip(" \t-*+") for number in self.our_fields}
        taken = read_front_matter(self.lines)[1]
        self.lines[:taken] = [""] * taken
        tree = parse(self.lines)
        self._unclosed = [span(block).start + 1 for block in tree.children if is_unclosed(block)]
        blocks = [
            each for each in own_blocks(tree) if each.type == "fence" or _is_comment(each.type, self.lines, span(each))
        ]
        hidden = {index for block in blocks for index in span(block)}
        self.our_fields = [line for line in self.our_fields if line - 1 not in hidden]
        self.is_ours = any(fields[line] in ONLY_OURS for line in self.our_fields)
        self.headings = {
            span(block).start + 1: (int(block.tag[1]), block.children[0].content)
            for block in tree.children
            if block.type == "heading" and "\n" not in block.children[0].content
        }
        self.bullets: dict[int, Entry] = {}
        above: list[tuple[int, str]] = []
        for number, line in enumerate(self.lines, 1):
            if heading := self.headings.get(number):
                above = [*(each for each in above if each[0] < heading[0]), heading]
            elif number - 1 not in hidden and (match := _ENTRY.fullmatch(line.expandtabs(4))):
                titles = tuple(title for _, title in above)
                entry = Entry(
                    number, len(match["indent"]), match["mark"], bool(match["star"]), match[4].strip(), titles
                )
                self.bullets[number] = entry
        self.boxes = [entry for entry in self.bullets.values() if entry.mark is not None]

    @property
    def title(self) -> str:
        return next(iter(self.headings.values()), (0, ""))[1]

    def take(self, is_task: Callable[[Entry], object], *, nested: bool = True) -> list[Entry]:
        """The tasks, each with the lines under it. What belongs to no task is noted."""
        tasks: list[Entry] = []
        current: Entry | None = None
        for number, line in enumerate(self.lines, 1):
            entry, indent = self.bullets.get(number), len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
            is_wrapped = not entry and number not in self.headings and self.lines[number - 2].strip()
            is_inside = current and (not line.strip() or indent > current.indent or is_wrapped)
            if entry and is_task(entry) and (nested or not is_inside):
                tasks.append(current := entry)
            elif current and is_inside:
                current.below.append(line)
            else:
                if entry and (entry.mark == " " or (tasks and entry.headings == tasks[-1].headings)):
                    self.document.note(number, "This is no task of the plan, and is left out.")
                current = None
        self._note_the_rest(tasks)
        return tasks

    def _note_the_rest(self, tasks: Sequence[Entry]) -> None:
        used = {title for task in tasks for title in task.headings}
        for line, (level, title) in self.headings.items():
            if level == 2 and title not in used:
                self.document.note(line, f"The section {title!r} holds no task, and is left out.")
        for line in self.our_fields:
            self.document.note(line, "Another tool's plan sets no fields. To read this one, give --format markdown.")
        for line in self._unclosed:
            self.document.reading.refuse(line, UNCLOSED)


def stated_dependencies(text: str, key: str) -> list[str]:
    """The ids in a phrase such as "depends on T004, T005". ``key`` is the pattern of one id."""
    phrase = (
        rf"(?i)\b(?:depends(?: on)?|dependencies|blocked by)[:*_ ]+(?:tasks? )?((?:(?:{key})(?:[,&/ \u2013-]|and )*)+)"
    )
    return [found for ids in re.findall(phrase, text) for found in re.findall(key, _RANGE.sub(_spelt_out, ids))]


def _spelt_out(ends: re.Match[str]) -> str:
    numbers = range(int(ends["first"]), int(ends["last"]) + 1)
    return " ".join(f"{ends['stem']}{number:0{len(ends['first'])}}" for number in numbers) or ends[0]


def _is_comment(kind: str, lines: Sequence[str], at: range) -> bool:
    return kind == "html_block" and lines[at.start].lstrip().startswith("<!--")
