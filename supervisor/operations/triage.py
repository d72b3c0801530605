"""Which cards in review deserve a close look, and the order in which to read them. Pure."""

from collections.abc import Iterator, Mapping, Sequence

from supervisor.foundation.vocabulary import Json

LARGE_LINES = 400
LARGE_FILES = 20
UNKNOWN: Json = {"tip": None, "diff": None, "is_script": False, "builds_on": [], "collisions": None}


def triaged(cards: Sequence[Json], facts: Mapping[str, Json]) -> list[Json]:
    """The cards with their ``facts``, ``close_look`` and ``depth``. The doubtful come first, and stacks in order."""
    rows = {card["identifier"]: UNKNOWN | card | facts.get(card["identifier"], {}) for card in cards}
    ordered: list[Json] = []

    def place(row: Json) -> None:
        below = [rows[name] for name in row["builds_on"] if name in rows]
        if "depth" in row or any("depth" not in each for each in below):
            return
        doubts = [*close_look(row)] or [f"builds on {each['identifier']}" for each in below if each["close_look"]]
        alike = [each["depth"] + 1 for each in below if bool(each["close_look"]) == bool(doubts)]
        row |= {"close_look": doubts, "depth": max(alike, default=0)}
        ordered.append(row)
        for later in (each for each in rows.values() if row["identifier"] in each["builds_on"]):
            place(later)

    for row in rows.values():
        place(row)
    ordered += [row | {"close_look": ["builds on itself"], "depth": 0} for row in rows.values() if "depth" not in row]
    return sorted(ordered, key=lambda row: not row["close_look"])


def close_look(card: Json) -> Iterator[str]:
    size = card["diff"]
    doubts = {
        "warnings": card["warnings"],
        "unchecked": card["checked"] is False,
        "no verdict": size and card["review"] != "approved" and not card["is_script"],
        "large": size and (size["added"] + size["removed"] > LARGE_LINES or size["files"] > LARGE_FILES),
        "conflicts": card["collisions"] and (card["collisions"]["target"] or card["collisions"]["cards"]),
        "has rivals": card["rival"],
        "no diff to measure": not size,
    }
    return (doubt for doubt, applies in doubts.items() if applies)


def describe_collisions(card: Json) -> list[str]:
    if not (found := card.get("collisions")):
        return []
    files, cards = ", ".join((found["target"] or [])[:5]), ", ".join(found["cards"])
    return [
        *([f"It no longer merges into its merge branch: it conflicts in {files}."] if files else []),
        *(
            [f"It conflicts with {cards}, so whichever lands later goes back to its agent."]
            if cards and not card["rival"]
            else []
        ),
    ]
