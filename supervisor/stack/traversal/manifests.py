"""What a folder's manifests declare."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from supervisor.stack.traversal.documents import Reader, Table, json_table, strings, table, toml_table, yaml_table
from supervisor.stack.traversal.survey import Ecosystem

_IS_DEV = {"dependencies": False, "optionalDependencies": False, "devDependencies": True, "peerDependencies": True}
_REQUIREMENTS = re.compile(r"(?:\w+[-_.])?requirements.*\.txt")
_DEV_GROUP = re.compile(r"(?<![a-z])(?:dev|test|lint|doc(?!k)|typ(?:e|ing)|ci\b|local)")
_COMMENT_OR_OPTION = re.compile(r"(?:^|\s)(?:#|--?[a-z]).*")


@dataclass(frozen=True)
class Declared:
    key: str  # the name that code imports, which may be an alias
    range: str
    is_dev: bool


@dataclass(frozen=True)
class Manifest:
    ecosystem: Ecosystem
    name: str = ""
    declared: Sequence[Declared] = ()
    members: Sequence[str] = ()  # globs; "!" excludes
    ranges: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by "catalog:NAME" and package
    resolutions: Table = field(default_factory=dict)
    manager: str = ""
    keys: frozenset[str] = frozenset()
    has_commands: bool = False
    is_broken: bool = False


def read_manifests(reader: Reader, folder: Path, names: Collection[str]) -> list[Manifest]:
    found = []
    for name in sorted(names):
        if name in _FORMATS:
            ecosystem, parse = _FORMATS[name]
            found.append(reader.load(folder / name, parse) or Manifest(ecosystem, is_broken=True))
        elif "requirements" in name:
            paths = [folder / name] if _REQUIREMENTS.fullmatch(name) else []
            for path in sorted((folder / name).glob("*.txt")) if name == "requirements" else paths:
                parse = partial(_requirements, is_dev=bool(_DEV_GROUP.search(path.name)))
                found.append(reader.load(path, parse) or Manifest("pypi", is_broken=True))
    return found


def _package_json(text: str) -> Manifest:
    data = json_table(text)
    workspaces = data.get("workspaces")
    settings = workspaces if isinstance(workspaces, dict) else {"packages": workspaces}
    return Manifest(
        "npm",
        name=_text(data.get("name")),
        declared=[
            Declared(key, _text(wanted), is_dev)
            for section, is_dev in _IS_DEV.items()
            for key, wanted in table(data, section).items()
            if key and not key.startswith("//")
        ],
        members=strings(settings.get("packages")),
        ranges=_catalogs(data) | _catalogs(settings),
        resolutions=table(data, "resolutions"),
        manager=_text(data.get("packageManager")).partition("@")[0],
        keys=frozenset(data),
        has_commands=bool(data.get("bin")),
    )


def _workspace_yaml(text: str) -> Manifest:
    data = yaml_table(text)
    return Manifest("npm", members=strings(data.get("packages")), ranges=_catalogs(data))


def _lerna_json(text: str) -> Manifest:
    return Manifest("npm", members=strings(json_table(text).get("packages", ["packages/*"])))


def _catalogs(data: Table) -> dict[tuple[str, str], str]:
    catalogs = {"": table(data, "catalog") or table(data, "catalogs", "default")}
    catalogs |= {"default": catalogs[""]} | table(data, "catalogs")
    return {
        (f"catalog:{name}", key): _text(wanted)
        for name, catalog in catalogs.items()
        for key, wanted in table(catalog).items()
    }


def _pyproject(text: str) -> Manifest:
    data = toml_table(text)
    project, poetry, uv = table(data, "project"), table(data, "tool", "poetry"), table(data, "tool", "uv")
    declared = _pep_508(strings(project.get("dependencies")), False) + _keyed(table(poetry, "dependencies"), False)
    for extra, lines in table(project, "optional-dependencies").items():
        declared += _pep_508(strings(lines), bool(_DEV_GROUP.search(extra)))
    groups = table(data, "dependency-groups") | table(data, "tool", "pdm", "dev-dependencies")
    for lines in [*groups.values(), uv.get("dev-dependencies")]:
        declared += _pep_508(strings(lines), True)
    for name, group in table(poetry, "group").items():
        declared += _keyed(table(group, "dependencies"), name != "main")
    declared += _keyed(table(poetry, "dev-dependencies"), True)
    local = {canonicalize_name(name) for name, source in table(uv, "sources").items() if _is_local(source)}
    workspace = table(uv, "workspace")
    return Manifest(
        "pypi",
        name=canonicalize_name(_text(project.get("name") or poetry.get("name"))),
        declared=[each for each in declared if each.key not in local],
        members=strings(workspace.get("members")) + [f"!{glob}" for glob in strings(workspace.get("exclude"))],
        has_commands=bool(project.get("scripts") or poetry.get("scripts")),
    )


def _pipfile(text: str) -> Manifest:
    data = toml_table(text)
    return Manifest("pypi", declared=_keyed(table(data, "packages"), False) + _keyed(table(data, "dev-packages"), True))


def _requirements(text: str, is_dev: bool) -> Manifest:
    entries = re.split(r"\n(?=[^\s#])", text.replace("\\\n", " "))
    lines = [line for entry in entries if not _is_transitive(entry) for line in entry.splitlines()]
    return Manifest("pypi", declared=_pep_508((_COMMENT_OR_OPTION.sub("", line) for line in lines), is_dev))


def _is_transitive(entry: str) -> bool:
    """pip-compile and uv note under each pin what asked for it: an input file, or only other packages."""
    _, via, askers = entry.partition("# via")
    return bool(via) and not re.search(r"-r |\((?:pyproject|setup)\.", askers)


def _pep_508(lines: Iterable[str], is_dev: bool) -> list[Declared]:
    declared = []
    for line in lines:
        with suppress(InvalidRequirement):  # a path or a bare URL names no library
            wanted = Requirement(line.strip())
            if not (wanted.url or "").startswith("file:") and not wanted.name.endswith((".whl", ".tar.gz")):
                declared.append(Declared(canonicalize_name(wanted.name), str(wanted.specifier), is_dev))
    return declared


def _keyed(packages: Table, is_dev: bool) -> list[Declared]:
    return [
        Declared(canonicalize_name(name), _text(spec.get("version") if isinstance(spec, dict) else spec), is_dev)
        for name, spec in packages.items()
        if name != "python" and not _is_local(spec)
    ]


def _is_local(source: Any) -> bool:
    return isinstance(source, dict) and bool(source.get("path") or source.get("workspace"))


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


_FORMATS: dict[str, tuple[Ecosystem, Callable[[str], Manifest]]] = {
    "package.json": ("npm", _package_json),
    "pnpm-workspace.yaml": ("npm", _workspace_yaml),
    ".yarnrc.yml": ("npm", _workspace_yaml),  # holds yarn's catalogs
    "lerna.json": ("npm", _lerna_json),
    "pyproject.toml": ("pypi", _pyproject),
    "Pipfile": ("pypi", _pipfile),
}
