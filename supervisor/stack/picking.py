"""A stack that the user picked, carried as it ships as far as today's catalog allows. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from supervisor.stack.catalog.model import Catalog, Stack
from supervisor.stack.findings import Finding
from supervisor.stack.libraries import Libraries
from supervisor.stack.selection import Selection, conflict, settle_clashes


@dataclass(frozen=True)
class Pick:
    selection: Selection
    findings: list[Finding]
    assignments: dict[str, list[str]]
    agents: list[str]  # those with no skill too
    warnings: list[str]


def pick(stack: Stack, named: Sequence[Finding], catalog: Catalog, libraries: Libraries) -> Pick:
    selection, findings, warnings = Selection(catalog, libraries), [], []
    agents = [agent for agent in stack.by_agent if agent in catalog.agents]
    for skill_id in stack.skills:
        if skill := catalog.skills.get(skill_id):
            # A stack may break a category's exclusivity as it ships. What it is named for is the better evidenced.
            is_namesake = skill.slug in stack.id.split("-")
            findings.append(Finding(skill.name, None, skill_id, evidence=["the stack"], weight=is_namesake))
            selection.carried[skill_id] = findings[-1:]
        else:
            findings.append(Finding(skill_id, None, evidence=["the stack names it, but it is retired"]))
            warnings.append(f"The stack names the skill {skill_id}, which is retired from this catalog.")
    if retired := [agent for agent in stack.by_agent if agent not in catalog.agents]:
        warnings.append(f"The stack names agents that are retired from this roster: {', '.join(retired)}.")
    settle_clashes(selection)
    for finding in named:
        if finding.skill and finding.skill not in stack.skills:
            _set_against_stack(selection, finding.skill, finding)
    assignments = {
        skill: [agent for agent in agents if skill in stack.by_agent[agent]] for skill in sorted(selection.carried)
    }
    return Pick(selection, [*findings, *named], assignments, agents, warnings)


def _set_against_stack(selection: Selection, skill: str, finding: Finding) -> None:
    """The stack is what they chose, so it stays as it is."""
    rivals = [other for other in selection.carried if selection.clash(skill, other)]
    if selection.is_frontend(skill):
        frontends = [other for other in selection.carried if selection.is_frontend(other)]
        rivals += [other for other in frontends if selection.base_of(other) != selection.base_of(skill)]
    if rivals:
        sides = {rivals[0]: selection.carried[rivals[0]], skill: [finding]}
        selection.conflicts.append(conflict("pick", "the stack and your words", sides, rivals[0]))
    selection.left_out[skill] = "it is in a conflict" if rivals else "you named it, but the stack does not have it"
