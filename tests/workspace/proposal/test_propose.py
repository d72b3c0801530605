import json
import shutil
import sys

import pytest

from supervisor.workspace.proposal.propose import Proposal, choose, propose
from supervisor.workspace.proposal.recipes.facts import Facts
from supervisor.workspace.worktrees.worktree import Worktree, create
from tests.support.repositories import git, make_repository, write_files
from tests.support.waiting import missing

PIP = "python3 -m venv .venv && .venv/bin/python -m pip install -q"
PYTEST = ".venv/bin/python -m pytest"
PROJECT = '[project]\nname = "x"\n'
TESTS = {"tests/test_x.py": "", "pytest.ini": ""}
UNITTEST = (
    "import unittest, answer\nclass T(unittest.TestCase):\n    def test(self):\n        assert answer.VALUE == 42\n"
)


def package(**fields):
    return {"package.json": json.dumps({"dependencies": {"x": "1"}, "scripts": {"test": "jest"}} | fields)}


def commands(files, **facts):
    proposal = choose(Facts(frozenset(files), files, **facts))
    return proposal.setup, proposal.verify


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        ({"README.md": ""}, None, None),
        ({"pyproject.toml": PROJECT, "examples/test_x.py": ""}, None, None),
        ({"test_x.py": "", "requirements.txt": "# none\n"}, None, "python3 -m unittest"),
        ({"tests/test_x.py": "", "tests/__init__.py": ""}, None, "python3 -m unittest"),
        ({"tests/test_x.py": "", "src/x.py": ""}, None, "PYTHONPATH=src:. python3 -m unittest discover -s tests"),
        (TESTS, f"{PIP} pytest", PYTEST),
        ({"requirements.txt": "x", "requirements-docs.txt": "y"}, f"{PIP} -r requirements.txt", None),
        ({"requirements-dev.txt": "x"} | TESTS, f"{PIP} -r requirements-dev.txt pytest", PYTEST),
        ({"setup.py": "setup(extras_require={'test': []})"} | TESTS, f"{PIP} -e '.[test]' pytest", PYTEST),
        (
            {"pyproject.toml": "\ufeff" + PROJECT + "[project.optional-dependencies]\ntest = []\ngpu = []"} | TESTS,
            f"{PIP} -e '.[test]' pytest",
            PYTEST,
        ),
        (
            {"pyproject.toml": PROJECT + "[dependency-groups]\ndev = ['x']"},
            f"{PIP} 'pip>=25.1' && .venv/bin/python -m pip install -q -e . --group dev",
            None,
        ),
        (
            {"pyproject.toml": "[tool.poetry.dependencies]\nx = '1'", "poetry.lock": 'name = "pytest"'} | TESTS,
            "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction",
            PYTEST,
        ),
        (package() | {"package-lock.json": ""}, "npm ci", "npm test"),
        (package(), "npm install --no-package-lock", "npm test"),
        (package(dependencies={}) | {"yarn.lock": ""}, None, "npm test"),
        (package(dependencies={}, scripts={"test": 'echo "Error: no test specified" && exit 1'}), None, None),
        (package() | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm test"),
        (package(packageManager="pnpm@9.1.0") | {"package-lock.json": ""}, "pnpm install --no-lockfile", "pnpm test"),
        (package() | {"yarn.lock": ""}, "yarn install --frozen-lockfile", "yarn test"),
        (package() | {"yarn.lock": "__metadata:"}, "yarn install --immutable", "yarn test"),
        (package(packageManager="yarn@4.0.0") | {"yarn.lock": ""}, "yarn install --immutable", "yarn test"),
        (package() | {"bun.lockb": ""}, "bun install --frozen-lockfile", "bun run test"),
        ({"go.mod": "", "go.sum": ""}, "go mod download", "go test ./..."),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked", "cargo test --locked"),
        ({"go.mod": "", "Cargo.toml": ""}, "cargo fetch", "go test ./... && cargo test"),
        ({"Makefile": ".PHONY: test\ntest := 1\n# test:\nall:\n\techo test: x\n"}, None, None),
        ({"Makefile": "lint check: all\n", "go.mod": ""}, None, "make check"),
        (
            {"Makefile": "check:\ntest:\n", "requirements.txt": "x"},
            f"{PIP} -r requirements.txt",
            'PATH="$PWD/.venv/bin:$PATH" make test',
        ),
    ],
)
def test_each_stack_gets_what_a_fresh_worktree_needs(files, setup, verify):
    assert commands(files) == (setup, verify)


def test_uv_is_used_only_where_it_is_installed():
    files = {"pyproject.toml": PROJECT + "dependencies = ['x']", "uv.lock": 'name = "pytest"'} | TESTS
    assert commands(files, has_uv=True) == ("uv sync --frozen", PYTEST)
    assert commands(files) == (f"{PIP} -e . pytest", PYTEST)


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml"])
@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        "null",
        "\udcff",
        pytest.param("[" * 100_000, id="deep"),
        '{"scripts": ["test"], "dependencies": 3, "packageManager": {}}',
        '{"scripts": {"test": 1}}',
        "project = 1\ntool = []\ndependency-groups = 'dev'",
        "[project]\ndependencies = 1\ndynamic = 2\noptional-dependencies = 3\n[tool]\npoetry = 4",
    ],
)
def test_a_broken_manifest_does_not_crash(name, text):
    assert commands({name: text})[1] is None


@pytest.mark.anyio
async def test_only_committed_manifests_count_and_only_untracked_settings_are_copied(tmp_path):
    root = make_repository(tmp_path / "project", {"go.mod": "", ".env.test": "", ".gitignore": ".env\n"})
    write_files(root, dict.fromkeys([".env", ".env.local", ".env.example", ".env.production", "Cargo.toml"], ""))
    assert await propose(root) == Proposal(None, "go test ./...", (".env", ".env.local"), ("go.mod",))


@pytest.mark.anyio
async def test_a_script_named_like_a_test_is_no_check(tmp_path):
    assert (await propose(make_repository(tmp_path / "project", {"test.py": "print(1)"}))).verify is None


@pytest.mark.anyio
async def test_a_repository_with_no_commit_gets_an_empty_proposal(tmp_path):
    git(tmp_path, "init", "new")
    assert await propose(tmp_path / "new") == Proposal(None, None, (), ())


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("tool", "answer", "files"),
    [
        ("python3", "answer.py", {"tests/unit/test_answer.py": UNITTEST}),
        ("python3", "src/answer.py", {"tests/test_answer.py": "import answer\ndef test(): assert answer.VALUE == 42"}),
        (
            "npm",
            "answer.js",
            package(dependencies={}, scripts={"test": "node -e \"require('./answer'); 42 - VALUE && x\""}),
        ),
        ("make", "answer.mk", {"Makefile": "include answer.mk\ntest:\n\ttest $(VALUE) = 42\n"}),
    ],
)
async def test_a_proposed_check_really_passes_and_fails_with_no_install(tmp_path, sh, program, tool, answer, files):
    program("python3", f'exec "{sys.executable}" -B "$@"')
    if not shutil.which(tool):
        missing(f"{tool} is not on PATH")
    write_files(tmp_path / "home", {".npmrc": "update-notifier=false\n"})
    root = make_repository(tmp_path / "project", files | {answer: "VALUE = 42\n"})
    proposal = await propose(root)
    tree = Worktree(root, "A")
    await create(tree, "main", env={})

    assert proposal.setup is None
    done = sh(proposal.verify, tree.path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert git(tree.path, "status", "--porcelain") == ""
    write_files(tree.path, {answer: "VALUE = 7\n"})
    assert sh(proposal.verify, tree.path).returncode != 0
