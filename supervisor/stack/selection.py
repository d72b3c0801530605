"""Which of the skills that were found go into the payload, and what is left for the user to settle. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from supervisor.foundation.vocabulary import Json
from supervisor.stack.catalog.model import Catalog
from supervisor.stack.findings import Finding
from supervisor.stack.libraries import DOCUMENTATION_SITES, FRONTEND_CATEGORIES, Libraries, is_exclusive

Sides = Mapping[str, Sequence[Finding]]  # by the skill that each side stands for


@dataclass
class Selection:
    catalog: Catalog
    libraries: Libraries
    carried: dict[str, list[Finding]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # by skill, the reason
    conflicts: list[Json] = field(default_factory=list)
    migrations: list[Json] = field(default_factory=list)

    def is_frontend(self, skill: str) -> bool:
        return self.catalog.skills[skill].category in FRONTEND_CATEGORIES

    def is_meta_framework(self, skill: str) -> bool:
        return self.catalog.skills[skill].category.endswith("meta-framework")

    def base_of(self, skill: str) -> str:
        """The framework that a meta-framework builds on. One that stands alone is its own."""
        skills = self.catalog.skills
        required = [group.skills[0] for group in skills[skill].requires if len(group.skills) == 1]
        known = [each.id for each in skills.values() if each.slug == self.libraries[skill].base]
        return next((base for base in (*required, *known) if base in skills and self.is_frontend(base)), skill)

    def runs_on(self, skill: str, others: Iterable[str]) -> list[str]:
        return [other for other in others if self.catalog.skills[other].slug in self.libraries[skill].runs_on]

    def clash(self, one: str, other: str) -> bool:
        first, second = self.catalog.skills[one], self.catalog.skills[other]
        is_listed = other in first.conflicts_with or one in second.conflicts_with
        are_rivals = first.category == second.category and is_exclusive(self.catalog.category_of(one))
        return one != other and (is_listed or are_rivals)

    def drop(self, skills: Iterable[str], reason: str) -> None:
        for skill in list(skills):
            if self.carried.pop(skill, None) is not None:
                self.left_out[skill] = reason


def select(findings: Sequence[Finding], catalog: Catalog, libraries: Libraries) -> Selection:
    selection = Selection(catalog, libraries)
    for finding in findings:
        if finding.skill:
            selection.carried.setdefault(finding.skill, []).append(finding)
    _settle_frontends(selection)
    _imply_bases(selection)
    _drop_weak(selection)
    settle_clashes(selection)
    _drop_dependents(selection)
    return selection


def _is_strong(findings: Iterable[Finding]) -> bool:
    return any(finding.is_strong for finding in findings)


def _score(findings: Sequence[Finding]) -> tuple[bool, int]:
    return _is_strong(findings), sum(finding.weight for finding in findings)


def _best(scores: Mapping[str, tuple[int, ...]]) -> str | None:
    """None if the evidence is even: an empty category is seen, and a coin's toss is not."""
    leaders = [name for name, score in scores.items() if score == max(scores.values())]
    return leaders[0] if len(leaders) == 1 else None


def conflict(kind: str, about: str, sides: Sides, carried: str | None, runs_on: Sequence[str] = ()) -> Json:
    def side(skill: str, findings: Sequence[Finding]) -> Json:
        findings = sorted(findings, key=lambda finding: finding.weight, reverse=True)
        return {
            "skill": skill,
            "through": sorted({str(finding.skill) for finding in findings} - {skill}),
            "workspaces": sorted({finding.workspace for finding in findings if finding.workspace}),
            "evidence": list(dict.fromkeys(f"{each.library}: {', '.join(each.evidence)}" for each in findings)),
        }

    return {
        "kind": kind,
        "about": about,
        "sides": [side(*pair) for pair in sides.items()],
        "carried": carried,
        "runs_on": list(runs_on),
    }


def _settle_frontends(selection: Selection) -> None:
    """They are compared by their bases, since Next.js and Vue share no category and still cannot go together."""
    places: dict[tuple[str | None, bool], dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    frontends = {skill: found for skill, found in selection.carried.items() if selection.is_frontend(skill)}
    has_strong = any(map(_is_strong, frontends.values()))
    for skill, findings in frontends.items():
        is_documentation = selection.catalog.skills[skill].slug in DOCUMENTATION_SITES
        for finding in findings:
            places[finding.workspace, is_documentation][selection.base_of(skill)].append(finding)
    sides: dict[str, list[Finding]] = defaultdict(list)
    kept: dict[str, set[str]] = defaultdict(set)
    for (place, _), bases in places.items():
        used = {base: found for base, found in bases.items() if _is_strong(found) or not has_strong}
        for base, kept_bases in _frontends_of(selection, place, used).items():
            sides[base] += bases[base]
            kept[base] |= {str(finding.skill) for each in kept_bases for finding in bases[each]}
    winner = _best({base: _score(findings) for base, findings in sides.items()})
    if len(sides) > 1:
        selection.conflicts.append(conflict("frontend", "the frontend", sides, winner))
    for skill in frontends.keys() - kept.get(winner or "", set()):
        is_unused = has_strong and not _is_strong(frontends[skill])
        selection.drop(
            [skill], "it is weak, beside another frontend" if is_unused else "another frontend is in its way"
        )


def _frontends_of(selection: Selection, place: str | None, bases: Sides) -> dict[str, list[str]]:
    """A workspace's frontend, with the bases that stay if it does. Where that cannot be told, each is one."""
    hosts = [base for base in bases if selection.is_meta_framework(base)]
    if len(hosts) == 1:  # as Astro, whose islands are no rivals of its own
        return {hosts[0]: list(bases)}
    if len(bases) > 1 and place is not None:
        scores = {base: (any(each.is_wired for each in found), *_score(found)) for base, found in bases.items()}
        if wired := _best(scores):
            selection.migrations.append(conflict("migration", place, bases, wired))
            return {wired: [wired]}
    return {base: [base] for base in bases}


def _imply_bases(selection: Selection) -> None:
    for skill, findings in list(selection.carried.items()):
        if selection.is_frontend(skill) and (base := selection.base_of(skill)) != skill:
            slug, evidence = selection.catalog.skills[base].slug, [f"the base of {findings[0].library}"]
            selection.left_out.pop(base, None)
            selection.carried.setdefault(base, []).extend(
                Finding(slug, place, base, is_strong=_is_strong(findings), evidence=evidence)
                for place in dict.fromkeys(finding.workspace for finding in findings)
            )


def _drop_weak(selection: Selection) -> None:
    skills = selection.catalog.skills
    strong = {skill for skill, findings in selection.carried.items() if _is_strong(findings)}
    filled = {skills[skill].category for skill in strong}
    # What a strong skill cannot do without has that for its second signal.
    needed = {
        each for skill in strong for group in skills[skill].requires if not group.needs_any for each in group.skills
    }
    weak = [skill for skill in selection.carried if skill not in strong | needed and skills[skill].category in filled]
    selection.drop(weak, "it is weak, and its category has a strong finding")


def settle_clashes(selection: Selection) -> None:
    """One skill for each exclusive category in the whole payload, and no two that the catalog sets at odds."""
    for category, skills in selection.catalog.sharing_a_category(selection.carried).items():
        if is_exclusive(category):
            _contest(selection, "exclusive", category.id, skills)
    ranked = sorted(selection.carried, key=lambda skill: _score(selection.carried[skill]), reverse=True)
    for pair in combinations(ranked, 2):
        if selection.clash(*pair):
            _contest(selection, "incompatible", "skills that the catalog sets against each other", pair)


def _contest(selection: Selection, kind: str, about: str, skills: Iterable[str]) -> None:
    sides = {skill: selection.carried[skill] for skill in skills if skill in selection.carried}
    if len(sides) > 1:
        scores = {skill: _score(findings) for skill, findings in sides.items()}
        # The file that hands pg to Drizzle imports both, so equal counts are not even evidence.
        drivers = {
            other for skill in sides for other in selection.runs_on(skill, sides) if scores[other] == scores[skill]
        }
        winner = _best({skill: score for skill, score in scores.items() if skill not in drivers})
        runs_on = selection.runs_on(winner, sides) if winner else []
        selection.conflicts.append(conflict(kind, about, sides, winner, runs_on))
        selection.drop(sides.keys() - {winner}, "it is in a conflict")


def _drop_dependents(selection: Selection) -> None:
    """Pinia goes where Vue went."""
    while True:
        found = selection.carried.keys() | selection.left_out.keys()
        orphans = [
            skill
            for skill in selection.carried
            for group in selection.catalog.skills[skill].requires
            if group.is_met_by(found) and not group.is_met_by(selection.carried)
        ]
        if not orphans:
            return
        selection.drop(orphans, "it needs a skill that was left out")
