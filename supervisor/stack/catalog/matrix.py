"""The whole catalog as one JSON document, of either generation."""

from pydantic import Field

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import Json
from supervisor.stack.catalog.documents import Entry, Id, Text, sound_entries
from supervisor.stack.catalog.model import Catalog, Category, Requirement, Skill, Stack

NO_VERSION = "unknown"


class _Category(Entry):
    id: Id
    display_name: Text = ""
    domain: Id | None = None
    exclusive: bool | None = None
    required: bool | None = None

    def build(self) -> Category:
        return Category(self.id, self.display_name or self.id, self.domain, self.exclusive, self.required)


class _Conflict(Entry):
    skill_id: Id


class _Requirement(Entry):
    skill_ids: tuple[Id, ...]
    needs_any: bool = False


class SkillEntry(Entry):
    id: Id
    slug: Id
    category: Id
    display_name: Text = ""
    description: Text = ""
    usage_guidance: Text = ""
    requires: tuple[_Requirement, ...] = ()
    conflicts_with: tuple[_Conflict, ...] = ()

    def build(self) -> Skill:
        return Skill(
            self.id,
            self.slug,
            self.display_name or self.slug,
            self.category,
            self.description,
            self.usage_guidance,
            tuple(Requirement(group.skill_ids, group.needs_any) for group in self.requires if group.skill_ids),
            frozenset(conflict.skill_id for conflict in self.conflicts_with),
        )


class _Stack(Entry):
    id: Id
    name: Text = ""
    description: Text = ""
    philosophy: Text = ""
    all_skill_ids: tuple[Id, ...] = ()
    skills: dict[Id, dict[str, list[Id]]] = Field(default_factory=dict)

    def build(self) -> Stack:
        by_agent = {
            agent: tuple(dict.fromkeys(skill for skills in by_category.values() for skill in skills))
            for agent, by_category in self.skills.items()
        }
        skills = dict.fromkeys([*self.all_skill_ids, *(skill for held in by_agent.values() for skill in held)])
        return Stack(self.id, self.name or self.id, self.description, self.philosophy, tuple(skills), by_agent)


def parse_matrix(document: Json, origin: str) -> Catalog:
    skills, bad_skills = sound_entries(SkillEntry, _section(document, "skills"), "skills")
    if not skills:
        cause = " ".join([f'{origin} is no catalog: it has no usable entry under "skills".', *bad_skills])
        raise ConfigError(f"{cause} Use a marketplace's .claude-plugin/catalog.json.")
    listed, bad_categories = sound_entries(_Category, _section(document, "categories"), "categories")
    stacks, bad_stacks = sound_entries(_Stack, _section(document, "suggestedStacks"), "stacks")
    categories = {skill.category: Category(skill.category, skill.category) for skill in skills}
    categories |= {entry.id: entry.build() for entry in listed}
    warnings = [*bad_skills, *bad_categories, *bad_stacks]
    if unsaid := [category.id for category in categories.values() if category.is_exclusive is None]:
        warnings.append(f"The catalog does not say whether these are exclusive: {one_line(', '.join(unsaid))}.")
    if all(category.is_required is None for category in categories.values()):
        warnings.append("The catalog does not say which categories are required.")
    version = version_of(document)
    return Catalog(
        version or NO_VERSION,
        {entry.id: entry.build() for entry in skills},
        categories,
        tuple({entry.id: entry.build() for entry in stacks}.values()),
        assumptions=[version_origin(version, "the catalog")],
        warnings=warnings,
    )


def version_of(document: Json) -> str:
    version = document.get("version")
    return one_line(str(version)) if isinstance(version, str | int | float) else ""


def version_origin(version: str, source: str) -> str:
    if version:
        return f"The matrix version, {version}, comes from {source}."
    return f'The matrix version is given as "{NO_VERSION}", since {source} states none.'


def _section(document: Json, key: str) -> Json:
    section = document.get(key)
    if isinstance(section, list):
        # A number names the entry in a warning, and the space keeps it from passing for an id.
        return {f"number {number}": entry for number, entry in enumerate(section, 1)}
    return section if isinstance(section, dict) else {}
