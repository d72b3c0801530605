"""Which version a lockfile gives one workspace for one of its dependencies."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from supervisor.stack.traversal.documents import MB, Reader, Table, json_table, table, yaml_table
from supervisor.stack.traversal.survey import Ecosystem

MAX_LOCKFILE = 64 * MB

# Also finds the version in "npm:real@1.2.3", "/real/1.2.3" and "1.2.3(react@18.0.0)", and none in a URL or a path.
_MAJOR = re.compile(r"(?:npm:|/)?(?:(?:@[\w.-]+/)?\d*[a-zA-Z][\w.-]*[@/])?(\d{1,9})(?:\.|$)")
_PNPM_BULK = re.compile(r"\n(?:packages|snapshots):(?:\n(?![^\s#])[^\n]*+)*")
_YARN_ENTRY = re.compile(r'\n([^\s#][^\n]*):\n(?:  [^\n]*\n){0,2}?  version:? "?([^"\n]+)')
_PYTHON_ENTRY = re.compile(r'\[\[package\]\]\n(?:\w[^\n]*\n){0,4}?name = "(.+)"\n(?:\w[^\n]*\n){0,4}?version = "(.+)"')


@dataclass(frozen=True)
class Ask:
    path: str  # the workspace, from the lockfile's folder
    workspace: str  # its package's name
    key: str
    range: str


Lock = Callable[[Ask], object]


def read_locks(reader: Reader, folder: Path, names: Collection[str], manager: str) -> list[tuple[Ecosystem, Lock]]:
    """The lockfile of the `manager` in use comes first, since another may be left over from a migration."""
    if "bun.lockb" in names and "bun.lock" not in names:
        reader.warn(
            folder / "bun.lockb", "it is binary; `bun install --save-text-lockfile` writes one that can be read"
        )
    present = sorted((name for name in _FORMATS if name in names), key=lambda name: _FORMATS[name][1] != manager)
    return [
        (_FORMATS[name][0], lock)
        for name in present
        if (lock := reader.load(folder / name, _FORMATS[name][2], MAX_LOCKFILE))
    ]


def major_of(version: object) -> int | None:
    match = _MAJOR.match(version) if isinstance(version, str) and version != "0.0.0-use.local" else None
    return int(match[1]) if match else None


def _npm(text: str) -> Lock:
    data = json_table(text)
    packages = table(data, "packages") or {f"node_modules/{k}": v for k, v in table(data, "dependencies").items()}
    versions = {path: table(entry).get("version") for path, entry in packages.items()}

    def find(ask: Ask) -> object:
        folder = PurePosixPath(ask.path)
        places = (str(each / "node_modules" / ask.key) for each in (folder, *folder.parents))
        return next((versions[place] for place in places if place in versions), None)

    return find


def _pnpm(text: str) -> Lock:
    versions = {}
    # Nearly all of the file describes transitive packages, and parsing that as YAML would take seconds.
    for document in _PNPM_BULK.sub("", text).split("\n---"):
        data = yaml_table(document)
        for path, importer in (table(data, "importers") or {".": data}).items():
            for section in ("devDependencies", "optionalDependencies", "dependencies"):
                for key, entry in table(importer, section).items():
                    versions[path, key] = entry.get("version") if isinstance(entry, dict) else entry
    return lambda ask: versions.get((ask.path, ask.key))


def _yarn(text: str) -> Lock:
    versions = {
        descriptor.strip('" ').partition("::")[0]: version
        for descriptors, version in _YARN_ENTRY.findall(f"\n{text}")
        for descriptor in descriptors.split(",")
    }
    if not versions and re.search(r"^[^#\s]", text, re.M):
        raise ValueError("it is not a yarn lockfile")
    return lambda ask: versions.get(f"{ask.key}@{ask.range}") or versions.get(f"{ask.key}@npm:{ask.range}")


def _bun(text: str) -> Lock:
    packages = table(json_table(text), "packages")
    versions = {key: entry[0] for key, entry in packages.items() if entry and isinstance(entry, list)}
    return lambda ask: (ask.path != "." and versions.get(f"{ask.workspace}/{ask.key}")) or versions.get(ask.key)


def _python(text: str) -> Lock:
    # Not parsed as TOML, for the seconds that the hashes of every wheel would take.
    entries = _PYTHON_ENTRY.findall(text)
    if not entries and not re.search(r"^(?:version = \d|\[metadata\])", text, re.M):
        raise ValueError("it lists no packages")
    return _by_specifier(entries)


def _pipenv(text: str) -> Lock:
    data = json_table(text)
    entries: Table = table(data, "develop") | table(data, "default")
    return _by_specifier((name, str(table(entry).get("version")).lstrip("=")) for name, entry in entries.items())


def _by_specifier(entries: Iterable[tuple[str, str]]) -> Lock:
    versions: dict[str, list[str]] = defaultdict(list)
    for name, version in entries:
        versions[canonicalize_name(name)].append(version)

    def find(ask: Ask) -> object:
        locked = versions[ask.key]
        try:  # one lock may hold a version for each Python
            locked = list(SpecifierSet(ask.range).filter(locked, prereleases=True))
        except InvalidSpecifier:
            locked = locked[-1:]  # poetry's own ^ and ~
        return max(locked, key=lambda version: major_of(version) or 0, default=None)

    return find


_FORMATS: dict[str, tuple[Ecosystem, str, Callable[[str], Lock]]] = {
    "pnpm-lock.yaml": ("npm", "pnpm", _pnpm),
    "bun.lock": ("npm", "bun", _bun),
    "yarn.lock": ("npm", "yarn", _yarn),
    "npm-shrinkwrap.json": ("npm", "npm", _npm),
    "package-lock.json": ("npm", "npm", _npm),
    "uv.lock": ("pypi", "uv", _python),
    "poetry.lock": ("pypi", "poetry", _python),
    "pdm.lock": ("pypi", "pdm", _python),
    "Pipfile.lock": ("pypi", "pipenv", _pipenv),
}
