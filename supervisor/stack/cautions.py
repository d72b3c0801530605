"""What a user should know about a selection before they take it. Pure."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from supervisor.foundation.vocabulary import Json
from supervisor.stack.libraries import Library, is_exclusive
from supervisor.stack.selection import Selection
from supervisor.stack.traversal.survey import ROOT


def taught_majors(library: Library) -> str | None:
    """Only a number that is written after the library's own name, such as "19", "9/10" or "17+"."""
    names = "|".join(re.escape(word) for word in library.words) or "(?!)"
    text = f"{library.skill.description}\n{library.skill.guidance}"
    number = r"v?(\d{1,2}(?:/\d{1,2})*)(?:\.(?:\d+|x))?(\+?)(?!\w)"
    stated = re.search(rf"(?<!from )(?<!from the )\b(?:{names}) {number}", text, re.IGNORECASE)
    return stated and stated[1] + stated[2]


def _teaches(taught: str, major: int) -> bool:
    majors = [int(number) for number in taught.removesuffix("+").split("/")]
    return major in majors or (taught.endswith("+") and major > max(majors))


def versions(selection: Selection) -> list[Json]:
    rows = []
    for skill, findings in selection.carried.items():
        taught, where_used = taught_majors(selection.libraries[skill]), defaultdict(list)
        for finding in findings:
            if finding.major is not None:
                where_used[finding.library, finding.major].append(finding.workspace or "your words")
        rows += [
            {
                "skill": skill,
                "library": library,
                "major": major,
                "teaches": taught,
                "is_mismatch": bool(taught and not _teaches(taught, major)),
                "workspaces": where,
            }
            for (library, major), where in where_used.items()
        ]
    return rows


def mismatches(rows: list[Json]) -> Iterator[str]:
    for row in rows:
        if row["is_mismatch"]:
            yield (
                f"Major mismatch: {row['library']} is at v{row['major']} in {places(row['workspaces'])}, and "
                f"{row['skill']} teaches v{row['teaches']}. It is proposed, but its APIs and settings may not apply."
            )


def unmet_requirements(selection: Selection) -> Iterator[str]:
    for skill in selection.carried:
        for group in selection.catalog.skills[skill].requires:
            if not group.is_met_by(selection.carried):
                missing = [each for each in group.skills if each not in selection.carried]
                joint = " or " if group.needs_any else " and "
                yield f"{skill} requires {joint.join(missing)}, which is not proposed."


def empty_categories(selection: Selection, domains: Collection[str]) -> Iterator[str]:
    categories = [selection.catalog.category_of(skill) for skill in selection.carried]
    present = {*domains, *(category.domain for category in categories if category.id.endswith("-framework"))}
    for category in selection.catalog.categories.values():
        if category.is_required and category.domain in present and category not in categories:
            yield f"The required category {category.id} is empty. Choose one of its skills when you confirm."


def shared_categories(selection: Selection) -> Iterator[tuple[bool, str]]:
    """Each category with several skills, and whether the catalog is known to allow that."""
    for category, skills in selection.catalog.sharing_a_category(selection.carried).items():
        is_known = category.is_exclusive is not None
        rule = "is not exclusive" if is_known else "may be exclusive, which this catalog does not say"
        yield is_known, f"{category.id} {rule}; it has {', '.join(skills)}."


def assumed_exclusive(selection: Selection) -> Iterator[str]:
    categories = map(selection.catalog.category_of, (*selection.carried, *selection.left_out))
    if assumed := sorted({each.id for each in categories if each.is_exclusive is None and is_exclusive(each)}):
        yield f"The catalog does not say which categories are exclusive. These were taken to be: {', '.join(assumed)}."


def places(workspaces: Collection[str]) -> str:
    return listed(["the root" if path == ROOT else path for path in workspaces])


def listed(names: Collection[str], most: int = 4) -> str:
    return ", ".join(list(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
