"""The three routes to a catalog, in order: the one given, the installed CLI, and the CLI's cache."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.stack.catalog.checkout import MATRIX, read_checkout
from supervisor.stack.catalog.documents import read_json
from supervisor.stack.catalog.installed import PROGRAM, ask_installed
from supervisor.stack.catalog.matrix import parse_matrix
from supervisor.stack.catalog.model import Catalog
from supervisor.stack.catalog.roster import with_preload, with_roster

CACHE = ".cache/agents-inc/sources"
OFFICIAL_SOURCE = "github-agents-inc-skills-"


def acquire(catalog: Path | None, agents: Path | None, preload: Path | None, environ: Mapping[str, str]) -> Catalog:
    found = with_roster(_given(catalog) if catalog else _discovered(environ), agents)
    return with_preload(found, preload) if preload else found


def _given(path: Path) -> Catalog:
    found = read_checkout(path) if os.path.isdir(path) else parse_matrix(read_json(path, may_be_pipe=True), str(path))
    return _routed(found, f"{path}, given with --catalog")


def _discovered(environ: Mapping[str, str]) -> Catalog:
    try:
        found, command = ask_installed(environ)
        return _routed(found, command)
    except ConfigError as error:
        not_asked = error.message
    cache = Path(environ.get("HOME") or Path.home()) / CACHE
    sources, failures = _sources(cache), list[str]()
    for source in sources:
        try:
            found = read_checkout(source)
        except ConfigError as error:
            failures.append(error.message)
            continue
        if len(sources) > 1:
            failures.append(f"Only one of the {len(sources)} cached sources was used. Name another with --catalog.")
        return _routed(found, f"the cache of {PROGRAM}, {source}. {not_asked.rstrip('.')}", failures)
    tried = ["No --catalog was given.", not_asked, *(failures or [f"{cache} holds no marketplace."])]
    raise MeerkatError(
        "Found no catalog of skills, and none is built in.\n"
        + "".join(f"  - {line}\n" for line in tried)
        + "Get one with `git clone https://github.com/agents-inc/skills`, "
        f"and pass --catalog with that folder or its {MATRIX}.",
        code="CATALOG_NOT_FOUND",
    )


def _sources(cache: Path) -> list[Path]:
    """The official marketplace first, since a payload that names none is resolved against it."""
    folders = filter(os.path.isdir, cache.glob("*")) if os.path.isdir(cache) else ()
    return sorted(folders, key=lambda folder: (not folder.name.startswith(OFFICIAL_SOURCE), folder.name))


def _routed(catalog: Catalog, route: str, warnings: Sequence[str] = ()) -> Catalog:
    return replace(
        catalog,
        assumptions=[f"The catalog comes from {route}.", *catalog.assumptions],
        warnings=[*warnings, *catalog.warnings],
    )
