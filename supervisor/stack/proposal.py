"""The three ways to a proposal: a repository, a description and an intent. Each gives a payload and a report. Pure."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.vocabulary import Json
from supervisor.stack import cautions, intent
from supervisor.stack.catalog.model import Catalog
from supervisor.stack.described import named_in
from supervisor.stack.findings import Finding, findings_in, with_companions
from supervisor.stack.libraries import Libraries
from supervisor.stack.payload import build_payload, faults_of
from supervisor.stack.picking import pick
from supervisor.stack.selection import Selection, select
from supervisor.stack.staffing import Domains, assign, domains_of, domains_said
from supervisor.stack.traversal.survey import Survey

DEFAULTS = 'Every skill has install "plugin" and scope "global". Those are the defaults, and you can change them.'
NO_MAPPING = 'No preload mapping was given (--preload), so every assignment is "lazy".'


@dataclass
class Report:
    """Its fields are the keys of the JSON."""

    source: str
    workspaces: list[Json] = field(default_factory=list)
    candidates: list[Json] = field(default_factory=list)
    pick: str | None = None
    surplus: list[str] = field(default_factory=list)
    findings: list[Json] = field(default_factory=list)
    uncovered: list[str] = field(default_factory=list)
    conflicts: list[Json] = field(default_factory=list)
    migrations: list[Json] = field(default_factory=list)
    versions: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    load_states: Json = field(default_factory=dict)


@dataclass
class Proposer:
    catalog: Catalog
    seed_version: int

    def __post_init__(self) -> None:
        self._libraries = Libraries(self.catalog)

    def from_repository(self, survey: Survey) -> tuple[Json, Report]:
        is_monorepo = len(survey.workspaces) > 1
        found = {each.path: findings_in(each, self._libraries, is_monorepo=is_monorepo) for each in survey.workspaces}
        findings = [finding for own in found.values() for finding in own]
        selection = select(findings, self.catalog, self._libraries)
        domains: dict[str | None, Domains] = {
            workspace.path: domains_of(workspace, found[workspace.path], selection) for workspace in survey.workspaces
        }
        report = self._report("repository")
        report.workspaces = [{"path": path, "domains": dict(own)} for path, own in domains.items()]
        report.warnings += survey.warnings
        if not any(workspace.dependencies for workspace in survey.workspaces):
            report.warnings.append(
                "No package.json or Python manifest here names a library. Try --describe or --intent."
            )
        if weak := [skill for skill, own in selection.carried.items() if not any(each.is_strong for each in own)]:
            report.warnings.append(f"Proposed on one signal, manifest-only or config-only: {', '.join(weak)}.")
        # Only now, since a plugin at the root does not make the root a workspace of its framework.
        return self._staffed(report, with_companions(findings, self._libraries), selection, domains)

    def from_description(self, text: str) -> tuple[Json, Report]:
        findings = named_in(text, self._libraries, lists_libraries=True)
        if not findings:
            raise UsageError(
                '--describe names no library. List some, as in "React, Hono and Drizzle", or use --intent.'
            )
        selection, report = select(findings, self.catalog, self._libraries), self._report("description")
        report.warnings.append("This comes from a description and not from code, so every finding is weak.")
        return self._staffed(report, findings, selection, {None: domains_said(selection, findings)})

    def from_intent(self, wish: str, picked: str | None, description: str = "") -> tuple[Json | None, Report]:
        """Until a stack is picked there is no payload, since a payload is what a decision looks like."""
        catalog, report = self.catalog, self._report("intent")
        named = [
            *named_in(wish, self._libraries, lists_libraries=False),
            *named_in(description, self._libraries, lists_libraries=True),
        ]
        skills = {finding.skill for finding in named if finding.skill}
        if wish or not catalog.stacks:
            offer = intent.offer(catalog, wish, skills)
            report.uncovered = offer.uncovered
            report.candidates = [
                {"id": each.stack.id, "name": each.stack.name, "reason": each.reason} for each in offer.candidates
            ]
        if picked is None:
            return None, report
        stack = next((stack for stack in catalog.stacks if stack.id.casefold() == picked.strip().casefold()), None)
        if stack is None:
            ids = ", ".join(stack.id for stack in catalog.stacks)
            raise MeerkatError(f"This catalog has no stack {picked!r}. Pick one of: {ids}", code="NOT_FOUND")
        chosen = pick(stack, named, catalog, self._libraries)
        report.pick = stack.id
        if wish:
            report.uncovered, report.surplus = (
                intent.gaps(catalog, wish, stack),
                intent.surplus(catalog, wish, stack, skills),
            )
        report.warnings += chosen.warnings
        payload = self._finish(report, chosen.findings, chosen.selection, chosen.assignments, chosen.agents)
        return payload, report

    def _report(self, source: str) -> Report:
        return Report(source, warnings=[*self.catalog.warnings], assumptions=[*self.catalog.assumptions])

    def _staffed(
        self, report: Report, findings: Sequence[Finding], selection: Selection, domains: Mapping[str | None, Domains]
    ) -> tuple[Json, Report]:
        present = {domain for own in domains.values() for domain in own}
        if selection.carried and not present:
            report.warnings.append("Nothing here is a browser app, a server or a command, so no agent is proposed.")
        unstaffed = present - {agent.domain for agent in self.catalog.agents.values()}
        report.warnings += [f"The roster has no agent for the domain {domain}." for domain in sorted(unstaffed)]
        return self._finish(report, findings, selection, assign(selection, domains), domains=present), report

    def _finish(
        self,
        report: Report,
        findings: Sequence[Finding],
        selection: Selection,
        assignments: Mapping[str, Sequence[str]],
        agents: Sequence[str] = (),
        domains: Collection[str] = (),
    ) -> Json:
        catalog, version = self.catalog, self.seed_version
        payload = build_payload(catalog, assignments, agents=agents, stack_id=report.pick, version=version)
        if faults := faults_of(payload, catalog, version):
            raise MeerkatError(f"The payload would be wrong: {' '.join(faults)} This is a fault in Meerkat: report it.")
        report.findings = _merged(findings, selection, assignments)
        report.conflicts, report.migrations = selection.conflicts, selection.migrations
        report.versions = cautions.versions(selection)
        report.warnings += [
            *cautions.mismatches(report.versions),
            *cautions.unmet_requirements(selection),
            *cautions.empty_categories(selection, domains),
        ]
        for is_known, words in cautions.shared_categories(selection):
            (report.assumptions if is_known else report.warnings).append(words)
        report.assumptions += [
            *cautions.assumed_exclusive(selection),
            DEFAULTS,
            *[NO_MAPPING] * (catalog.preload is None),
        ]
        for skill, entry in payload["skills"].items():
            for agent, state in entry["assignments"].items():
                report.load_states.setdefault(agent, {"preloaded": [], "lazy": []})[state].append(skill)
        return payload


def _merged(findings: Sequence[Finding], selection: Selection, assignments: Mapping[str, Sequence[str]]) -> list[Json]:
    """One row for each library, with the evidence of every workspace. A base that was only implied gets one too."""
    found = {finding.skill for finding in findings}
    implied = [finding for skill, own in selection.carried.items() if skill not in found for finding in own]
    groups: dict[tuple[str, str | None], list[Finding]] = defaultdict(list)
    # The report shows a skill by its first rows, which should be the library's own.
    for finding in sorted((*findings, *implied), key=lambda each: each.is_plugin):
        groups[finding.library, finding.skill].append(finding)
    return [
        {
            "library": library,
            "outcome": own[0].outcome,
            "skill": skill,
            "other_skills": list(own[0].other_skills),
            "strength": "strong" if any(each.is_strong for each in own) else "weak",
            "evidence": [
                {"workspace": each.workspace, "is_strong": each.is_strong, "signals": list(each.evidence)}
                for each in own
            ],
            "in_payload": skill in selection.carried,
            "left_out_because": selection.left_out.get(skill or ""),
            "agents": list(assignments.get(skill or "", ())),
        }
        for (library, skill), own in groups.items()
    ]
