"""The report for a terminal. Pure."""

from collections.abc import Iterator

from supervisor.operations.report.page import Entry, Page


def render_text(page: Page) -> str:
    tallies = " · ".join(section.tally for section in page.sections)
    blocks = [[f"Meerkat report, {page.period}", page.headline, tallies or page.advice]]
    blocks.append([f"! {notice}" for notice in page.notices])
    for section in page.sections:
        blocks.append([section.heading.upper()])
        blocks += [list(_entry(entry)) for entry in section.entries]
        blocks.append([f"  {section.left_out}"] if section.left_out else [])
    spend = (page.spent, *(meter.text for meter in page.meters), *page.remarks)
    blocks += [["SPEND"], [f"  {line}" for line in spend]]
    return "\n\n".join("\n".join(block).rstrip() for block in blocks if block)


def _entry(entry: Entry) -> Iterator[str]:
    if entry.reason:
        yield f"  {entry.reason}"
    for identifier, title in entry.cards:
        yield f"{'    ' if entry.reason else '  '}{identifier}  {title}"
    if entry.facts:
        yield f"    {' · '.join(fact.text for fact in entry.facts)}"
    # Behind a bar, so that no line of an agent's can pass for a command of ours.
    yield from (f"    │ {line}".rstrip() for note in entry.notes for line in note.text.splitlines())
    yield from (f"    $ {command}" for command in entry.commands)
