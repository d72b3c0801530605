import pytest

from supervisor.stack.traversal.lockfiles import major_of
from tests.stack.test_traversal import found, write

MONOREPO = {
    "package.json": {"workspaces": ["apps/*"], "dependencies": {"react": "^18"}},
    "apps/old/package.json": {"name": "old", "dependencies": {"react": ">=16 <18", "new": "*"}},
    "apps/new/package.json": {"name": "new", "dependencies": {"react": "^18"}},
}
NPM = {
    "packages": {"node_modules/react": {"version": "18.2.0"}, "apps/old/node_modules/react": {"version": "17.0.2"}},
}
PNPM = """lockfileVersion: '9.0'
importers:
  .:
    dependencies: {react: %s}
  apps/new:
    dependencies: {react: %s}
  apps/old:
    dependencies: {react: %s}

packages:

  react@16.0.0: {}
"""
PNPM_9 = PNPM % ("{version: 18.2.0}", "{version: 18.2.0(a@1.0.0)}", "{version: 17.0.2}")
BERRY = '__metadata:\n  version: 8\n\n"react@npm:^18":\n  version: 18.2.0\n\n"react@npm:>=16 <18":\n  version: 17.0.2\n'
LOCKS = [
    ("package-lock.json", NPM),
    ("npm-shrinkwrap.json", NPM),
    ("pnpm-lock.yaml", PNPM % ("18.2.0", "18.2.0_a@1.0.0", "17.0.2")),
    ("pnpm-lock.yaml", PNPM_9.replace("\n", "\r\n")),
    ("pnpm-lock.yaml", f"---\nimporters:\n  .: {{}}\npackages:\n  pnpm@11.0.0: {{}}\n---\n{PNPM_9}"),
    ("yarn.lock", 'react@*, react@^18:\n  version "18.2.0"\n\n"react@>=16 <18":\n  version "17.0.2"\n'),
    ("yarn.lock", BERRY),
    ("bun.lock", '{"packages": {"react": ["react@18.2.0", "a//b,]"], /* c */ "old/react": ["react@17.0.2"],},}'),
]


@pytest.mark.parametrize(("name", "lock"), LOCKS, ids=[name for name, _ in LOCKS])
def test_each_workspace_gets_the_major_of_its_own_range(tmp_path, name, lock):
    write(tmp_path, MONOREPO | {name: lock})
    assert found(tmp_path, "major") == {".": {"react": 18}, "apps/new": {"react": 18}, "apps/old": {"react": 17}}
    assert found(tmp_path / "apps/old", "major") == {".": {"react": 17}}


def test_a_range_or_another_projects_lockfile_gives_no_major(tmp_path):
    files = {"package-lock.json": NPM, "docs/package.json": {"dependencies": {"react": "18.2.0"}}}
    assert found(write(tmp_path, MONOREPO | files), "major")["docs"] == {"react": None}


@pytest.mark.parametrize(
    ("manifest", "locks"),
    [
        ({}, {"package-lock.json": {"dependencies": {"react": {"version": "17.0.2"}}}}),
        ({}, {"pnpm-lock.yaml": "lockfileVersion: 5.4\ndependencies:\n  react: 17.0.2\n"}),
        ({"resolutions": {"react": ">=16 <18"}}, {"yarn.lock": BERRY}),
        (
            {"packageManager": "npm@10"},
            {"pnpm-lock.yaml": PNPM_9, "package-lock.json": {"dependencies": {"react": {"version": "17.0.2"}}}},
        ),
        ({"dependencies": {"react": "catalog:"}}, {".yarnrc.yml": "catalog: {react: '>=16 <18'}", "yarn.lock": BERRY}),
    ],
)
def test_single_projects(tmp_path, manifest, locks):
    write(tmp_path, {"package.json": {"dependencies": {"react": "*"}} | manifest} | locks)
    assert found(tmp_path, "major") == {".": {"react": 17}}


def test_a_workspace_may_use_the_published_package_of_its_own_name(tmp_path):
    write(tmp_path, MONOREPO | {"package-lock.json": NPM, "apps/demo/package.json": {"name": "react"}})
    assert found(tmp_path, "major")["apps/new"] == {"react": 18}


@pytest.mark.parametrize("name", ["uv.lock", "poetry.lock"])
def test_python_majors_come_from_the_lock_or_a_pin(tmp_path, name):
    files = {
        "pyproject.toml": '[project]\nname="My_Core"\n[tool.uv.workspace]\nmembers=["api"]',
        "api/pyproject.toml": '[project]\ndependencies=["Django<5", "my-core", "six==1.16.0", "rich>=13"]',
        name: "".join(f'[[package]]\nname = "django"\nversion = "{version}"\n\n' for version in ("4.2", "5.1")),
    }
    assert found(write(tmp_path, files), "major")["api"] == {"django": 4, "six": 1, "rich": None}


@pytest.mark.parametrize(
    ("version", "major"),
    [
        ("npm:@a/b@2.0.0", 2),
        ("/vue/2.7.0", 2),
        ("3d-view@2.0.0", 2),
        ("0.4.1(react@18.0.0)", 0),
        ("link:../1.0", None),
        ("github.com/a/b/123", None),
        ("0.0.0-use.local", None),
    ],
)
def test_major_of(version, major):
    assert major_of(version) == major
