"""Surveying a repository: what each of its projects declares, set beside what is locked and what is imported."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import decode
from supervisor.stack.traversal.documents import Reader, json_table, table, toml_table
from supervisor.stack.traversal.imports import SOURCES, imported, modules_of
from supervisor.stack.traversal.layout import is_server_route
from supervisor.stack.traversal.lockfiles import Ask, Lock, major_of, read_locks
from supervisor.stack.traversal.manifests import Declared
from supervisor.stack.traversal.projects import Project, enclosing_monorepo, find_projects
from supervisor.stack.traversal.survey import LISTED_DEPTH, Dependency, Ecosystem, Survey, Workspace

MAX_SOURCE = 512 * 1024

_GENERATED = re.compile(r"[.-](?:min|bundle|generated|gen)\.\w+$|\.pnp\.")
_CONFIG = re.compile(r"[^/]+[.-]config\.(?:[cm]?[jt]s|json)|\.storybook/main\.\w+")
_STUBS = {"npm": re.compile(r"@types/.*"), "pypi": re.compile(r"types-.*|.*-stubs")}
_LOCAL = ("workspace:", "link:", "file:", "portal:", "./", "../")
_ALIAS = re.compile(r"npm:(@?[^@]+)@|npm:(@?[a-z][^@]*)$")
_PIN = re.compile(r"===?\s*(\d{1,9})\b")
_WORKER_CONFIGS = {"wrangler.json": json_table, "wrangler.jsonc": json_table, "wrangler.toml": toml_table}

Key = tuple[Ecosystem, str]
Locks = Mapping[Project, Sequence[tuple[Ecosystem, Lock]]]


def survey(folder: Path) -> Survey:
    if not os.path.isdir(folder):
        raise MeerkatError(f"Cannot read {folder}: it is not a folder. Give the path of a repository's folder.")
    folder = folder.resolve()
    top = enclosing_monorepo(folder) or folder
    around = find_projects(Reader(top, folder), top) if top != folder else []
    reader = Reader(top, folder)
    projects = find_projects(reader, folder, around[0] if around else None)
    locks = {
        project: read_locks(reader, project.folder, project.names, "".join(m.manager for m in project.manifests))
        for project in around[:1] + projects
    }
    own = {(manifest.ecosystem, manifest.name) for project in around + projects for manifest in project.manifests}
    declared = {project: _dependencies(project, locks, own) for project in projects}
    importers = Counter(use for project in projects for use in _uses(project, declared))
    workspaces = [_workspace(project, reader, declared[project], importers) for project in projects]
    return Survey(workspaces, sorted(reader.warnings))


def _dependencies(project: Project, locks: Locks, own: Collection[Key]) -> dict[Key, Dependency]:
    """By the name that code imports."""
    found: dict[Key, Dependency] = {}
    for manifest in project.manifests:
        ecosystem = manifest.ecosystem
        homes = project.homes(ecosystem)
        ranges = {key: value for home in homes for each in home.manifests for key, value in each.ranges.items()}
        sources = [
            (project.folder.relative_to(home.folder).as_posix(), lock)
            for home in homes
            for kind, lock in locks[home]
            if kind == ecosystem
        ]
        for each in manifest.declared:
            each = replace(each, range=ranges.get((each.range, each.key), each.range))
            alias = _ALIAS.match(each.range)
            name = alias[1] or alias[2] if alias else each.key
            if each.range.startswith(_LOCAL) or _STUBS[ecosystem].fullmatch(name):
                continue
            asks = (
                lock(Ask(path, manifest.name, each.key, wanted))
                for path, lock in sources
                for wanted in _ranges(each, homes[0])
            )
            major = next((major for major in map(major_of, asks) if major is not None), None)
            if ecosystem == "pypi" and major is None and (pin := _PIN.match(each.range)):
                major = int(pin[1])
            # A workspace called storybook may well use the published storybook.
            if (ecosystem, name) in own and (ecosystem == "pypi" or (major is None and name != manifest.name)):
                continue
            first = found.get((ecosystem, each.key), Dependency(name, ecosystem, is_dev=True))
            found[ecosystem, each.key] = replace(
                first, is_dev=first.is_dev and each.is_dev, major=major if first.major is None else first.major
            )
    return found


def _ranges(declared: Declared, home: Project) -> Iterator[str]:
    """yarn may lock the range that `resolutions` forces in place of the one that was asked for."""
    yield declared.range
    for manifest in home.manifests:
        if forced := manifest.resolutions.get(declared.key):
            yield str(forced)


def _uses(project: Project, declared: Mapping[Project, Collection[Key]]) -> Iterator[tuple[Project, Key]]:
    """For each file, the dependencies that it imports, each with the nearest project that declares it."""
    visible: dict[Ecosystem, dict[str, tuple[Project, Key]]] = {"npm": {}, "pypi": {}}
    for above in project.lineage():
        for ecosystem, key in declared.get(above, ()):
            for name in modules_of(key) if ecosystem == "pypi" else [key]:
                if name == key or (ecosystem, name) not in declared[above]:  # django-redis is not redis
                    visible[ecosystem].setdefault(name, (above, (ecosystem, key)))
    top = str(project.folder)
    for path in project.files:
        suffix = path.rpartition(".")[2]
        is_config = bool(_CONFIG.fullmatch(path))
        kind = "npm" if is_config else SOURCES.get(suffix)
        if kind and (names := visible[kind]) and not _GENERATED.search(path):
            yield from {names[name] for name in imported(_source(f"{top}/{path}"), suffix, is_config) if name in names}


def _source(path: str) -> str:
    """Empty for a file that is huge, minified or unreadable: it could only have been one more importer."""
    try:
        descriptor = os.open(path, os.O_RDONLY)  # a file object would double the cost of reading
        try:
            raw = os.read(descriptor, MAX_SOURCE + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return ""
    is_minified = len(raw) > 5000 and len(raw) > 1000 * raw.count(b"\n")
    if is_minified or len(raw) > MAX_SOURCE:
        return ""
    return raw.decode() if raw.isascii() and all(raw[:2]) else decode(raw)


def _workspace(
    project: Project, reader: Reader, declared: Mapping[Key, Dependency], importers: Mapping[tuple[Project, Key], int]
) -> Workspace:
    by_name: dict[Key, Dependency] = {}
    # Of several aliases for one package, the one under its real name gives the major.
    for key, each in sorted(declared.items(), key=lambda item: item[0][1] != item[1].name):
        first = by_name.get((each.ecosystem, each.name), each)
        by_name[each.ecosystem, each.name] = replace(first, importers=first.importers + importers[project, key])
    return Workspace(
        path=project.folder.relative_to(reader.start).as_posix(),
        dependencies=[by_name[key] for key in sorted(by_name)],
        paths=sorted(path for path in project.files + project.others if path.count("/") < LISTED_DEPTH),
        suffixes=_suffixes(project.files),
        manifest_keys=frozenset(key for manifest in project.manifests for key in manifest.keys),
        has_commands=any(manifest.has_commands for manifest in project.manifests),
        has_server_routes=any(map(is_server_route, project.files)),
        is_static_site=_is_static_site(project, reader),
    )


def _is_static_site(project: Project, reader: Reader) -> bool:
    def has_only_assets(name: str, text: str) -> bool:
        config = _WORKER_CONFIGS[name](text)
        environments = [config, *map(table, table(config, "env").values())]
        return "assets" in config and not any("main" in each for each in environments)

    name = next((name for name in _WORKER_CONFIGS if name in project.names), None)
    return bool(name and reader.load(project.folder / name, partial(has_only_assets, name)))


def _suffixes(paths: Sequence[str]) -> Counter[str]:
    suffixes: Counter[str] = Counter()
    for ending, files in Counter(path.rpartition("/")[2].lstrip(".").partition(".")[2] for path in paths).items():
        if ending:
            suffixes.update({"." + ".".join(ending.split(".")[-length:]): files for length in (1, 2)})
    return suffixes
