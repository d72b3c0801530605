"""``libraries.toml``: which packages and files point to which of a catalog's skills."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

from supervisor.stack.catalog.model import Catalog, Category, Skill

_DATA = tomllib.loads((files(__package__) / "libraries.toml").read_text("utf-8"))


class Names:
    """A list of names, in which ``*`` stands for anything within one part of a path, but for no hidden folder."""

    def __init__(self, text: str = "") -> None:
        self.all = text.split()

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        either = "|".join(re.escape(name).replace(r"\*", "[^/\n]*") for name in self.all) or "(?!)"
        either = either.replace("[^/\n]*/", "(?![.])[^/\n]*/")
        return re.compile(f"^(?:{either})$", re.MULTILINE)

    def __contains__(self, name: str) -> bool:
        return self._pattern.fullmatch(name) is not None

    def among(self, lines: str) -> list[str]:
        return self._pattern.findall(lines) if self.all else []


FRONTEND_CATEGORIES = Names(_DATA["frontend_categories"])
DOCUMENTATION_SITES = Names(_DATA["documentation_sites"])
SERVERS = Names(_DATA["servers"])
SERVER_FILES = Names(_DATA["server_files"])
NOT_FOR_BROWSERS = Names(_DATA["not_for_browsers"])
PAGE_BUILDERS = Names(_DATA["page_builders"])
PLAIN_WORDS = Names(_DATA["plain_words"])
_NO_PACKAGE = Names(_DATA["no_package"])
_LOOKALIKES = Names(_DATA["lookalikes"])
_LIKELY_EXCLUSIVE = Names(_DATA["likely_exclusive"])


def is_exclusive(category: Category) -> bool:
    return category.id in _LIKELY_EXCLUSIVE if category.is_exclusive is None else category.is_exclusive


@dataclass(frozen=True)
class Library:
    skill: Skill
    packages: Names
    companions: Names
    wired_by: Names
    versioned: Names
    files: Names
    keys: Names
    suffixes: Names
    runs_on: Names
    is_found_by_file: bool
    needs_monorepo: bool  # pnpm keeps a lone package's settings in the same file
    words: tuple[str, ...]
    base: str | None

    @classmethod
    def of(cls, skill: Skill) -> "Library":
        """A skill that we have no entry for is matched by its exact slug, id or name, and by nothing near them."""
        own_names = "" if skill.slug in _NO_PACKAGE else f"{skill.slug} {skill.id} {skill.name.replace(' ', '-')}"
        entry = _DATA["slugs"].get(skill.slug) or {"packages": own_names.lower().replace("*", "")}
        packages = Names(entry.get("packages", ""))
        aliases = [word.strip() for word in entry.get("words", "").split(",") if word]
        plain = [name for name in packages.all if "*" not in name]
        return cls(
            skill,
            packages,
            companions=Names(f"{entry.get('with', '')} {entry.get('wired_by', '')}"),
            versioned=Names(entry["versioned"]) if "versioned" in entry else packages,
            **{field: Names(entry.get(field, "")) for field in ("wired_by", "files", "keys", "suffixes", "runs_on")},
            is_found_by_file="alone" in entry,
            needs_monorepo=entry.get("alone") == "in a monorepo",
            words=(*([skill.name] if skill.slug not in _NO_PACKAGE else []), *aliases, *plain),
            base=entry.get("base"),
        )


class Libraries:
    """The entries that one catalog has skills for, by skill id, in the file's order."""

    def __init__(self, catalog: Catalog) -> None:
        order = {slug: place for place, slug in enumerate(_DATA["slugs"])}
        skills = sorted(catalog.skills.values(), key=lambda skill: order.get(skill.slug, len(order)))
        self._by_skill = {skill.id: Library.of(skill) for skill in skills}
        lacking = order.keys() - {skill.slug for skill in skills}
        self._without_skill = [Library.of(Skill(slug, slug, slug, "")) for slug in order if slug in lacking]
        self.claiming = cache(self._claiming)
        self.lacking = cache(self._lacking)

    def __iter__(self) -> Iterator[Library]:
        return iter(self._by_skill.values())

    def __getitem__(self, skill: str) -> Library:
        return self._by_skill[skill]

    def _claiming(self, package: str) -> list[Library]:
        return [library for library in self if package in library.packages and package not in _LOOKALIKES]

    def _lacking(self, package: str) -> Library | None:
        """Our entry for a package that this catalog has no skill for. It still knows the config files."""
        return next((library for library in self._without_skill if package in library.packages), None)
