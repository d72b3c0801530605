import json
import os
from pathlib import Path

import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.stack.traversal.reading import survey
from supervisor.stack.traversal.survey import Dependency

USES_REACT = 'import React from "react"\n'
NEEDS_REACT = {"dependencies": {"react": "^18"}}


def write(top: Path, files: dict) -> Path:
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        (top / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return top


def found(top: Path, fact: str) -> dict:
    result = survey(top)
    assert result.warnings == []
    return {w.path: {d.name: getattr(d, fact) for d in w.dependencies} for w in result.workspaces}


def test_an_empty_folder_is_one_workspace(tmp_path):
    assert found(tmp_path, "major") == {".": {}}


def test_a_missing_folder_is_an_error_with_a_remedy(tmp_path):
    with pytest.raises(MeerkatError, match="Give the path"):
        survey(tmp_path / "gone")


GLOBS = ["./apps/{web,docs}/", "packages/**", "examples/*", "!packages/old"]


@pytest.mark.parametrize(
    "declaration",
    [
        {"package.json": {"workspaces": GLOBS}},
        {"package.json": {"workspaces": {"packages": GLOBS}}},
        {"pnpm-workspace.yaml": {"packages": GLOBS}},
        {"lerna.json": {"packages": GLOBS}},
    ],
)
def test_globs_name_the_members(tmp_path, declaration):
    members = ["apps/web", "packages/build", "packages/group/ui"]
    others = ["packages/old", "packages/build/dist", "examples/blog", "packages/build/node_modules/x"]
    write(tmp_path, declaration | {f"{path}/package.json": {} for path in members})
    write(tmp_path, {f"{path}/package.json": NEEDS_REACT for path in others})
    assert list(found(tmp_path, "major")) == [".", *members]


def test_undeclared_projects_count_but_specimens_do_not(tmp_path):
    folders = ["frontend", "e2e", "tests/cases/one", ".github/actions/x", "src/templates/react"]
    write(tmp_path, {f"{path}/package.json": NEEDS_REACT for path in folders})
    write(tmp_path, {"backend/requirements.txt": "flask", "frontend/esm/package.json": {"type": "module"}})
    assert list(found(tmp_path, "major")) == [".", "backend", "e2e", "frontend"]


@pytest.mark.parametrize(
    ("path", "importers"),
    [
        *[(path, 1) for path in ("src/components/templates/a.tsx", "app/build/page.jsx", ".storybook/preview.ts")],
        *[(f"{folder}/a.js", 0) for folder in ("dist", "examples", "src/generated", "src/fixtures", ".next", "env")],
        ("public/a.min.js", 0),
    ],
)
def test_only_a_projects_own_source_is_evidence(tmp_path, path, importers):
    write(tmp_path, {"package.json": NEEDS_REACT, "env/pyvenv.cfg": "", path: USES_REACT})
    assert found(tmp_path, "importers") == {".": {"react": importers}}


@pytest.mark.parametrize(
    ("path", "importers"), [("postcss.config.mjs", 1), ("postcss-config.js", 1), ("a/b.config.js", 0)]
)
def test_a_config_file_at_the_top_may_name_a_package_without_importing_it(tmp_path, path, importers):
    write(tmp_path, {"package.json": {"dependencies": {"cssnano": "*"}}, path: "export default { cssnano: {} }"})
    assert found(tmp_path, "importers") == {".": {"cssnano": importers}}


def test_minified_and_huge_files_are_no_evidence(tmp_path):
    write(tmp_path, {"package.json": NEEDS_REACT, "a.js": USES_REACT + "x;" * 5000, "b.js": USES_REACT * 30_000})
    assert found(tmp_path, "importers") == {".": {"react": 0}}


def test_an_import_counts_for_the_nearest_workspace_that_declares_it(tmp_path):
    files = {
        "package.json": {"workspaces": ["web"], "devDependencies": {"react": "*", "vitest": "*"}},
        "web/package.json": NEEDS_REACT,
        "web/a.test.ts": USES_REACT + 'import "react/jsx-runtime"; import "vitest"',
    }
    assert found(write(tmp_path, files), "importers") == {".": {"react": 0, "vitest": 1}, "web": {"react": 1}}


def test_stubs_and_own_packages_are_left_out_and_aliases_give_the_real_name(tmp_path):
    wanted = {"@types/node": "*", "ui": "*", "a": "workspace:*", "b": "file:../b", "v": "catalog:old"}
    files = {
        "package.json": {"dependencies": wanted, "peerDependencies": {"zod": "*"}},
        "pnpm-workspace.yaml": "packages: [ui]\ncatalogs: {old: {v: 'npm:vue@2'}}",
        "ui/package.json": {"name": "ui"},
        "a.js": "import 'v'",
    }
    assert survey(write(tmp_path, files)).workspaces[0].dependencies == [
        Dependency("vue", importers=1),
        Dependency("zod", is_dev=True),
    ]


def test_a_workspace_describes_its_files(tmp_path):
    files = {"package.json": {"bin": "x", "jest": {}}, "src/app/api/route.ts": "", "a.module.scss": ""}
    [workspace] = survey(write(tmp_path / "web", files)).workspaces
    assert workspace.paths == ["a.module.scss", "package.json", "src", "src/app", "src/app/api"]
    assert workspace.suffixes == {".json": 1, ".ts": 1, ".scss": 1, ".module.scss": 1}
    assert workspace.manifest_keys == {"bin", "jest"}
    assert (workspace.has_commands, workspace.has_server_routes) == (True, True)


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[project]\ndependencies=["PyYAML>=6"]\n[dependency-groups]\nx=["pytest","types-six"]'},
        {"pyproject.toml": '[tool.poetry]\ndependencies={python="3",PyYAML="^6"}\ngroup.x.dependencies.pytest="*"'},
        {"Pipfile": '[packages]\nPyYAML="*"\nme={path="."}\n[dev-packages]\npytest="*"'},
        {"requirements.txt": "-e .\nPyYAML  # why\n", "requirements-dev.txt": "-r requirements.txt\npytest"},
        {"requirements/base.txt": "pyyaml", "requirements/test.txt": "pytest\n  # via -r t.in\nsix\n  # via pytest"},
    ],
)
def test_python_manifests(tmp_path, files):
    assert survey(write(tmp_path, files | {"a.py": "import yaml"})).workspaces[0].dependencies == [
        Dependency("pytest", "pypi", is_dev=True),
        Dependency("pyyaml", "pypi", importers=1),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_are_read_as_editors_save_them(tmp_path, encoding):
    write(tmp_path, {"package.json": json.dumps(NEEDS_REACT).encode(encoding), "a.js": USES_REACT.encode(encoding)})
    assert found(tmp_path, "importers") == {".": {"react": 1}}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
BROKEN = [
    ("package.json", "{", "not valid JSON at line 1"),
    ("package.json", '{"dependencies": ["react"]}', "where a mapping belongs"),
    ("package.json", '{"workspaces": 3}', "where a list belongs"),
    ("package.json", "[" * 100_000, "nested too deeply"),
    ("package.json", " " * 3_000_000, "larger than 2 MB"),
    ("pyproject.toml", "[project", "not valid TOML"),
    ("pnpm-workspace.yaml", BOMB, "expands to more than"),
    ("pnpm-workspace.yaml", "a: &a [*a]", "expands to more than"),
    ("pnpm-workspace.yaml", "[" * 200 + "]" * 200, "nested too deeply"),
    ("pyproject.toml", "a." * 200 + "a = 1", "nested too deeply"),
    ("pnpm-lock.yaml", "a: b: c", "not valid YAML at line 1"),
    ("yarn.lock", "<<<<<<< HEAD\n", "merge conflict"),
    ("yarn.lock", "<html>", "not a yarn lockfile"),
    ("uv.lock", "<html>", "lists no packages"),
    ("bun.lockb", "\0", "--save-text-lockfile"),
]


@pytest.mark.parametrize(("name", "text", "reason"), BROKEN, ids=[reason for _, _, reason in BROKEN])
def test_a_broken_file_is_a_warning_and_the_rest_goes_on(tmp_path, name, text, reason):
    write(tmp_path, {"package.json": NEEDS_REACT, "web/package.json": NEEDS_REACT} | {f"web/{name}": text})
    result = survey(tmp_path)
    [warning] = result.warnings
    assert warning.startswith(f"web/{name} was skipped")
    assert reason in warning
    assert result.workspaces[0].dependencies == [Dependency("react")]


def test_links_and_pipes_do_no_harm(tmp_path):
    outside = write(tmp_path / "outside", {"a.js": USES_REACT, "requirements.txt": "flask"})
    top = write(tmp_path / "repository", {"package.json": NEEDS_REACT})
    links = {"loop": top, "away": outside, "Pipfile": "Pipfile"} | {path.name: path for path in outside.iterdir()}
    for name, target in links.items():
        (top / name).symlink_to(target)
    os.mkfifo(top / "yarn.lock")
    os.mkfifo(top / "b.js")
    result = survey(top)
    assert [workspace.dependencies for workspace in result.workspaces] == [[Dependency("react")]]
    assert result.warnings == [
        "Pipfile was skipped: it is not a regular file.",
        "requirements.txt was skipped: it is a link that leaves the repository.",
        "yarn.lock was skipped: it is not a regular file.",
    ]
