"""From a row to the card that it asks for, and to the rows that it comes after. Pure."""

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import BUILT_IN_KINDS, MAX_BODY_BYTES
from supervisor.operations.cards import Draft
from supervisor.operations.importing.rows import CHOICES, LIST_FIELDS, Row, quoted

MAX_PREDECESSORS = 100
MAX_CARD_BYTES = MAX_BODY_BYTES - 4096  # one request, less what we add to it


def draft_of(row: Row, kinds: Collection[str] = BUILT_IN_KINDS) -> Draft:
    for name, values in row.values.items():
        if name not in LIST_FIELDS and len(set(values)) > 1:
            raise MeerkatError(f"It has more than one {name}: {quoted(values[0])} and {quoted(values[1])}. Keep one.")
        if any("\0" in value for value in values):
            raise MeerkatError(f"Its {name} holds a NUL character. Remove it.")
    chosen = {name: row.text(name).casefold() or None for name in CHOICES}
    for name, choices in {**CHOICES, "kind": kinds}.items():
        if chosen[name] not in (None, *choices):
            raise MeerkatError(f"{name} cannot be {quoted(row.text(name))}. Use one of: {', '.join(choices)}.")
    if len(row.text("model").split()) > 1:
        raise MeerkatError(f"{quoted(row.text('model'))} is no model's name. Write it as the agent does, in one word.")
    if len(json.dumps(row.values, ensure_ascii=False).encode(errors="replace")) > MAX_CARD_BYTES:
        raise MeerkatError(f"A card has at most {MAX_CARD_BYTES // 1024} KiB in all. Put the rest in the repository.")
    return Draft(
        title=" ".join(row.text("title").split()),
        body=row.text("body") or None,
        priority=chosen["priority"],
        kind=chosen["kind"],
        model=row.text("model") or None,
        script=row.text("run") or None,
        accept=chosen["accept"] or "human",
        verify=tuple(row.values.get("verify", ())),
        criteria=tuple(row.values.get("criteria", ())),
        known_kinds=kinds,
    )


def name_of(row: Row) -> str:
    """What a later import knows the card by, within its project."""
    return name_for(row.text("title")) if row.issue is None else _digest(row.issue)


def name_for(title: str) -> str:
    return _digest(_folded(title))


def content_of(row: Row, draft: Draft) -> str:
    """It differs once the row is edited. Changes to the card on the board leave it alone."""
    # In another tool's plan, the links of an item change whenever one before it is finished.
    own = ("role",) if row.origin else ("role", "after")
    names = [list(map(_folded, row.values.get(name, ()))) for name in own]
    return _digest([draft.fields(), draft.criteria, names])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Names:
    """The rows of a file, by index, under each of the names that ``after`` can call them."""

    ids: Mapping[str, list[int]]
    titles: Mapping[str, list[int]]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Names":
        ids, titles = defaultdict(list), defaultdict(list)
        for index, row in enumerate(rows):
            ids[_folded(row.text("id"))].append(index)
            titles[_folded(row.text("title"))].append(index)
        return cls(ids, titles)

    def find(self, name: str) -> list[int]:
        key = _folded(name)
        return self.ids.get(key) or self.titles.get(key) or self.ids.get(_other_spelling(key)) or []

    def after(self, row: Row) -> list[str]:
        """Commas and semicolons part names, unless the whole is one card's title."""
        values = row.values.get("after", ())
        parts = (part for value in values for part in ([value] if self.find(value) else re.split("[,;]", value)))
        names = list(dict.fromkeys(filter(None, (part.strip(" \t`") for part in parts))))
        if len(names) > MAX_PREDECESSORS:
            raise MeerkatError(f"A card comes after at most {MAX_PREDECESSORS} others. Name fewer.")
        return names


def _other_spelling(key: str) -> str:
    """A data frame writes 12 as 12.0 in each column that has an empty cell, and in no other."""
    number = re.fullmatch(r"([0-9]+)(\.0)?", key)
    return key if not number else number[1] if number[2] else f"{key}.0"


def cycles(predecessors: Mapping[int, Iterable[int]]) -> Iterator[list[int]]:
    """In each, a row comes after the next one, and the last is the first again."""
    graph = dict(predecessors)
    while True:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            yield error.args[1][::-1]
            graph.update(dict.fromkeys(error.args[1], ()))
        else:
            return


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
