"""A catalog as we use it, whichever route it came by."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Requirement:
    skills: Sequence[str]
    needs_any: bool = False

    def is_met_by(self, chosen: Collection[str]) -> bool:
        return (any if self.needs_any else all)(skill in chosen for skill in self.skills)


@dataclass(frozen=True)
class Skill:
    id: str
    slug: str
    name: str
    category: str
    description: str = ""
    guidance: str = ""
    requires: Sequence[Requirement] = ()
    conflicts_with: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Category:
    id: str
    name: str = ""
    domain: str | None = None
    is_exclusive: bool | None = None  # None: the catalog does not say
    is_required: bool | None = None


@dataclass(frozen=True)
class Stack:
    """Its ids are as it ships them, and may have been retired since."""

    id: str
    name: str
    description: str = ""
    philosophy: str = ""
    skills: Sequence[str] = ()
    by_agent: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Agent:
    id: str
    flavor: str | None  # its role; None if no roster says
    domain: str  # "meta" where its id names none
    serves_all: bool = False  # a planner or reviewer that every domain shares


@dataclass(frozen=True)
class Catalog:
    version: str
    skills: Mapping[str, Skill]
    categories: Mapping[str, Category]  # it has every skill's
    stacks: Sequence[Stack] = ()
    agents: Mapping[str, Agent] = field(default_factory=dict)
    preload: Mapping[str, Collection[str]] | None = None  # by skill, the flavors that load it at once
    assumptions: Sequence[str] = ()  # the route, and where the version and the roster came from
    warnings: Sequence[str] = ()  # what this route could not tell, and what was passed over

    def category_of(self, skill: str) -> Category:
        return self.categories[self.skills[skill].category]

    def sharing_a_category(self, skills: Iterable[str]) -> dict[Category, list[str]]:
        groups = defaultdict(list)
        for skill in skills:
            groups[self.category_of(skill)].append(skill)
        return {category: group for category, group in groups.items() if len(group) > 1}

    def load_state(self, skill: str, agent_id: str) -> str:
        agent, domain = self.agents[agent_id], self.category_of(skill).domain
        reaches = agent.serves_all or domain in ("shared", "meta", agent.domain)
        return "preloaded" if reaches and agent.flavor in (self.preload or {}).get(skill, ()) else "lazy"
