"""From another tool's items to our own rows. This is the only place that says which fields such a plan can set."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from supervisor.foundation.text import one_line, printable
from supervisor.foundation.vocabulary import MAX_CRITERIA
from supervisor.operations.importing.foreign.earlier import PlainReadings
from supervisor.operations.importing.foreign.items import PRIORITY_WORDS, Item, paragraphs
from supervisor.operations.importing.foreign.links import Links
from supervisor.operations.importing.rows import Former, LeftOut, Origin, Problem, Reading, Row, gather, plain, quoted

MAX_TITLE = 200
MAX_NAMED = 20
# These write a plan for each feature, in a folder of its own, and the same title turns up in many of them.
_BY_FEATURE = ("spec-kit", "Kiro", "OpenSpec")


def add_items(reading: Reading, tool: str, items: Sequence[Item], path: str, markdown: Mapping[str, str]) -> Reading:
    """``markdown`` holds the text of each Markdown file of the plan, under the name that its items give."""
    reading.tool, links = tool, Links(items, reading)
    earlier = {
        name: PlainReadings(markdown[name]) for name in markdown.keys() & {i.file for i in items if not i.left_out}
    }
    feature = PurePosixPath(path).parent.name if tool in _BY_FEATURE else ""
    for index, item in enumerate(items):
        if item.left_out:
            reading.left_out.append(LeftOut(item.line, item.id, one_line(item.title), item.left_out))
            continue
        priority = PRIORITY_WORDS.get(plain(item.priority), "")
        if item.priority and not priority:
            reading.notes.append(
                Problem(item.line, f"The priority {quoted(item.priority)} is none of ours, and is ignored.")
            )
        pairs = [
            ("title", one_line(item.title, MAX_TITLE)),
            ("body", _body(item, tool, f"{path}/{item.file}" if item.file else path)),
            ("priority", priority),
            # The plan's own ids may be missing or repeated, or look like those of cards on the board.
            ("id", f"item {index}"),
            *(("after", f"item {other}") for other in links.predecessors(index)),
            *(("criteria", criterion) for criterion in item.criteria[:MAX_CRITERIA]),
        ]
        formers = earlier[item.file].formers(item.line) if item.file in earlier else []
        origin = Origin(one_line(item.id or item.file), feature, (Former(item.title), *formers))
        reading.add(Row(item.line, gather((name, printable(text)) for name, text in pairs), origin=origin))
    _name_what_is_left_out(reading)
    return reading


def _body(item: Item, tool: str, path: str) -> str:
    source = f"This is {item.id or 'an item'} of a plan from {tool}" + (f": {path}" if path else ".")
    more = "\n".join(f"- {criterion}" for criterion in item.criteria[MAX_CRITERIA:])
    return paragraphs(
        paragraphs(item.title if len(item.title) > MAX_TITLE else "", item.body, More_criteria=more), source
    )


def _name_what_is_left_out(reading: Reading) -> None:
    groups = defaultdict[str, list[LeftOut]](list)
    for each in reading.left_out:
        groups[each.why].append(each)
    for why, group in groups.items():
        names = ", ".join(
            quoted(each.title if each.id in each.title else f"{each.id} {each.title}") for each in group[:MAX_NAMED]
        )
        rest = f" and {len(group) - MAX_NAMED} more, which --json lists" if len(group) > MAX_NAMED else ""
        reading.notes.append(Problem(group[0].line, f"Left out as {why}: {names}{rest}."))
