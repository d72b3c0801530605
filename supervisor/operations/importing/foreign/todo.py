"""A ``TODO.md``: lists under headings such as "Next" and "Done", in which an item may be struck out."""

import re

from supervisor.operations.importing.foreign.items import Item, why_column_is_left_out
from supervisor.operations.importing.foreign.task_list import Entry, TaskList
from supervisor.operations.importing.rows import plain

_COLUMN = re.compile(
    r"to ?do|now|next|up next|soon|later|someday|doing|in progress|backlog|planned|ideas|bugs|features"
    r"|(?:high|medium|low) priority|(?:short|long) term"
)


def read(tasks: TaskList) -> list[Item] | None:
    """Only a list that our own reading would get wrong is taken for one."""
    titles = [title for level, title in tasks.headings.values() if level > 1 or title != tasks.title]
    is_named = "todo" in plain(f"{tasks.title} {tasks.document.path.rpartition('/')[2]}").replace("to do", "todo")
    columns = [title for title in titles if _COLUMN.fullmatch(plain(title)) or why_column_is_left_out(title)]
    has_columns = bool(columns) and (is_named or len(columns) == len(titles))
    entries = tasks.boxes or list(tasks.bullets.values())
    is_dropped = any(_item(each).left_out and each.mark in (None, " ") and not each.indent for each in entries)
    if tasks.boxes:
        fits = is_dropped and not tasks.our_fields
    else:
        fits = (has_columns or (is_dropped and not titles)) and (not tasks.our_fields or (has_columns and is_dropped))
    if not entries or not fits:
        return None
    return list(map(_item, tasks.take(lambda each: each.mark is not None or not tasks.boxes, nested=False)))


def _item(entry: Entry) -> Item:
    item = entry.item(entry.text)
    item.left_out = item.left_out or next(filter(None, map(why_column_is_left_out, entry.headings)), "")
    if entry.mark == "-":  # here it means "declined"
        item.left_out = "cancelled"
    ranks = (re.fullmatch(r"(\w+) priority", plain(title)) for title in entry.headings)
    item.priority = next((rank[1] for rank in ranks if rank), "")
    return item
