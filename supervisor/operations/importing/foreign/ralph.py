"""Ralph's ``prd.json``: user stories that are worked one at a time. A story's priority is its place in that order."""

from itertools import pairwise

from supervisor.foundation.vocabulary import Json
from supervisor.operations.importing.foreign.document import Document, text_of, texts_of
from supervisor.operations.importing.foreign.items import FINISHED, Item, paragraphs, why_left_out


def read(document: Document) -> list[Item] | None:
    if "userStories" not in document.only_object:
        return None
    stories = sorted(document.entries(document.only_object["userStories"]), key=lambda each: _place(each[1]))
    items = [
        Item(
            line,
            text_of(story, "title"),
            text_of(story, "id") or f"story {number}",
            paragraphs(text_of(story, "description"), Notes=text_of(story, "notes")),
            criteria=texts_of(story.get("acceptanceCriteria")),
            after=texts_of(story.get("dependsOn") or story.get("dependencies")),
            priority="" if text_of(story, "priority").isdecimal() else text_of(story, "priority"),
            left_out=FINISHED if text_of(story, "passes").lower() == "true" else why_left_out(text_of(story, "status")),
        )
        for number, (line, story) in enumerate(stories, 1)
    ]
    if not any(item.after for item in items):
        for before, item in pairwise(item for item in items if not item.left_out):
            item.after = [before.id]
    return items


def _place(story: Json) -> float:
    try:
        return float(text_of(story, "priority"))
    except ValueError:
        return float("inf")
