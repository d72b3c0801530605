"""The sub-agents, and which of them load a skill at once. The catalog's own file has neither."""

from dataclasses import replace
from pathlib import Path

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import one_line
from supervisor.stack.catalog.documents import Entry, Id, passed_over, read_json, sound_entries
from supervisor.stack.catalog.model import Agent, Catalog

DOMAINS = {"web", "api", "ai", "mobile", "desktop", "cli", "infra"}
FLAVOR_BY_LAST_WORD = {word: word for word in ("developer", "tester", "researcher", "reviewer")} | {"pm": "planning"}
SHARED_FLAVORS = {"planning", "reviewer"}


class _Agent(Entry):
    id: Id
    flavor: Id


def with_roster(catalog: Catalog, file: Path | None) -> Catalog:
    flavors: dict[str, str | None]
    if file:
        entries, warnings = sound_entries(_Agent, read_json(file, may_be_pipe=True), "agents")
        if not entries:
            example = '{"web-developer": {"flavor": "developer"}}'
            raise ConfigError(f"{file} names no agent with a flavor. Give --agents a file like {example}.")
        flavors = {entry.id: entry.flavor for entry in entries}
        origin = [f"The roster comes from {file}."]
    else:
        named = sorted({agent for stack in catalog.stacks for agent in stack.by_agent})
        flavors = {agent: FLAVOR_BY_LAST_WORD.get(agent.rpartition("-")[2]) for agent in named}
        origin = ["The roster is the agents that the catalog's stacks name, with roles read from their ids."]
        warnings = []
    if not flavors:
        origin, warnings = [], ["No agent is known, since no stack names one. Give a roster with --agents FILE."]
    domains = DOMAINS | {category.domain for category in catalog.categories.values() if category.domain}
    return replace(
        catalog,
        agents={agent: _agent(agent, flavor, domains) for agent, flavor in flavors.items()},
        assumptions=[*catalog.assumptions, *origin],
        warnings=[*catalog.warnings, *warnings],
    )


def with_preload(catalog: Catalog, file: Path) -> Catalog:
    rows = read_json(file, may_be_pipe=True)
    sound = {
        skill: frozenset(flavor.strip() for flavor in flavors)
        for skill, flavors in rows.items()
        if isinstance(flavors, list) and all(isinstance(flavor, str) for flavor in flavors)
    }
    if len(sound) < len(rows) and not any(sound.values()):
        example = '{"<skill id>": ["developer", "reviewer"]}'
        raise ConfigError(f"{file} maps no skill to a list of flavors. Give --preload a file like {example}.")
    broken = [f"{skill} (it is not a list of flavors)" for skill in rows if skill not in sound]
    warnings = passed_over("rows of the preload mapping", broken)
    known = {*FLAVOR_BY_LAST_WORD.values(), *(agent.flavor for agent in catalog.agents.values())}
    if strange := sorted({flavor for flavors in sound.values() for flavor in flavors} - known):
        warnings.append(f"The preload mapping names flavors that no agent has: {one_line(', '.join(strange))}.")
    return replace(
        catalog,
        preload=sound,
        assumptions=[*catalog.assumptions, f"The preload mapping comes from {file}."],
        warnings=[*catalog.warnings, *warnings],
    )


def _agent(agent_id: str, flavor: str | None, domains: set[str]) -> Agent:
    first = agent_id.partition("-")[0]
    domain = first if first in domains else "meta"
    return Agent(agent_id, flavor, domain, serves_all=domain == "meta" and flavor in SHARED_FLAVORS)
