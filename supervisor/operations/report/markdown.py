"""The report as Markdown, in which nothing that a card says becomes markup. Pure."""

import html
import re
from collections.abc import Iterator

from supervisor.foundation.text import fence_for
from supervisor.operations.report.page import Entry, Page

# Beyond CommonMark's own: what GitHub makes into a table, a formula or a link.
_MARKUP = re.compile(r"[\\`*\[\]#|~@]|(?<![^\W_])_|_(?![^\W_])|\$(?![0-9])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def render_markdown(page: Page) -> str:
    tallies = " · ".join(section.tally for section in page.sections)
    blocks = ["# Meerkat report", page.period, f"**{_escaped(page.headline)}** {tallies or page.advice}".rstrip()]
    blocks += [f"> **Note:** {_escaped(notice)}" for notice in page.notices]
    for section in page.sections:
        blocks.append(f"## {section.heading}")
        blocks += [block for entry in section.entries for block in _entry(entry)]
        blocks.append(section.left_out)
    meters = "\n".join(f"- {_escaped(meter.text)}" for meter in page.meters)
    return "\n\n".join(filter(None, [*blocks, "## Spend", page.spent, meters, *page.remarks]))


def _entry(entry: Entry) -> Iterator[str]:
    heads = [f"{_code(identifier)} {_escaped(title)}" for identifier, title in entry.cards]
    if entry.reason:
        yield f"**Why:** {_escaped(entry.reason)}"
    yield "\n".join(f"{'-' if entry.reason else '###'} {head}" for head in heads)
    yield " · ".join(_escaped(fact.text) for fact in entry.facts)
    for note in entry.notes:
        fence = fence_for(note.text)
        yield f"{fence}text\n{note.text}\n{fence}"
    yield " · ".join(map(_code, entry.commands))


def _escaped(line: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)


def _code(line: str) -> str:
    fence = fence_for(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
