"""The cards that an item became if its file was imported as plain Markdown, so that it is not added a second time."""

from contextlib import suppress

from supervisor.operations.importing.markdown import read_markdown, tidy_lines
from supervisor.operations.importing.outline import ITEM
from supervisor.operations.importing.rows import BadFile, Former, Row


class PlainReadings:
    def __init__(self, text: str) -> None:
        self.lines, self.readings = tidy_lines(text), list[list[Row]]()
        for layout in ("checklist", "headings"):
            with suppress(BadFile):
                self.readings.append(read_markdown(text, layout).rows)

    def formers(self, line: int) -> list[Former]:
        """The row on the item's line, or the one whose body held the item."""
        if not (item := ITEM.match(self.lines[line - 1])):
            # The whole file is the item, and its first section was a card.
            firsts = (rows[0] for rows in self.readings if rows)
            return [Former(row.text("title"), row.text("body")) for row in firsts if row.text("body")]
        holders = (row for rows in self.readings for row in [each for each in rows if each.line <= line][-1:])
        return [Former(row.text("title"), "" if row.line == line else item["title"].strip()) for row in holders]
