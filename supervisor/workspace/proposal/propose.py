"""Proposing a project's ``setup``, ``verify`` and ``copy``, so that first use needs no set-up.

Only committed files count, because a fresh worktree has no others.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from supervisor.workspace.git import git, records, try_git
from supervisor.workspace.proposal.recipes import node, python
from supervisor.workspace.proposal.recipes.facts import Facts, Recipe
from supervisor.workspace.repository import find_commit

PROBE_TIMEOUT = 10
SAMPLED_TESTS = 200

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|tox\.ini|[^/]*requirements[^/]*\.txt|(uv|poetry|yarn)\.lock|package\.json|"
    + "|".join(_MAKEFILES)
)
# Not `.env.production`: no card needs those keys.
_LOCAL_SETTINGS = re.compile(r"\.env(\.(local|dev|development|test|testing))*")
_PYTEST_STYLE = r"^(import pytest|from pytest|(async )?def test|class Test[A-Za-z0-9_]*(\(\))?:)"


@dataclass(frozen=True)
class Proposal:
    setup: str | None
    verify: str | None
    copy: tuple[str, ...]
    reasons: tuple[str, ...]


async def propose(root: Path) -> Proposal:
    """Propose commands for the project in ``root``, which may be one folder of a repository."""
    return choose(await _gather(root), [name for name in os.listdir(root) if (root / name).is_file()])


def choose(facts: Facts, files_in_checkout: Sequence[str] = ()) -> Proposal:
    for_python = python.recipe(facts)
    candidates = (for_python, node.recipe(facts), _go(facts), _rust(facts))
    recipes = [recipe for recipe in candidates if recipe and (recipe.setup or recipe.verify)]
    setup = " && ".join(recipe.setup for recipe in recipes if recipe.setup)
    verify = " && ".join(recipe.verify for recipe in recipes if recipe.verify)
    if make := _make(facts):
        # A Makefile calls `pytest` or `python` by its bare name.
        in_venv = for_python and for_python.setup
        verify = f'PATH="$PWD/.venv/bin:$PATH" {make.verify}' if in_venv else str(make.verify)
        recipes = [*(recipe for recipe in recipes if recipe.setup), make]
    copy = sorted(name for name in files_in_checkout if _LOCAL_SETTINGS.fullmatch(name) and name not in facts.paths)
    return Proposal(setup or None, verify or None, tuple(copy), tuple(recipe.reason for recipe in recipes))


def _go(facts: Facts) -> Recipe | None:
    if "go.mod" not in facts.paths:
        return None
    has_dependencies = "go.sum" in facts.paths and "vendor/modules.txt" not in facts.paths
    return Recipe("go.mod", "go mod download" if has_dependencies else None, "go test ./...")


def _rust(facts: Facts) -> Recipe | None:
    if "Cargo.toml" not in facts.paths:
        return None
    if "Cargo.lock" in facts.paths:
        return Recipe("Cargo.lock", "cargo fetch --locked", "cargo test --locked")
    return Recipe("Cargo.toml", "cargo fetch", "cargo test")


def _make(facts: Facts) -> Recipe | None:
    makefile = next((name for name in _MAKEFILES if name in facts.paths), "")
    rules = re.findall(r"^([^\t\n#:=][^\n#:=]*):(?!:*=)", facts.text(makefile), re.MULTILINE)
    targets = " ".join(rules).split()
    target = next((name for name in ("test", "check") if name in targets), None)
    return Recipe(f"{makefile} target {target}", verify=f"make {target}") if target else None


async def _gather(root: Path) -> Facts:
    commit = await find_commit(root, "HEAD")
    if not commit:
        return Facts(frozenset())
    paths = frozenset(records(await git(root, "ls-tree", "-r", "--name-only", "-z", commit)))
    texts = {
        name: (await try_git(root, "cat-file", "blob", f"{commit}:./{name}")).output
        for name in filter(_MANIFEST.fullmatch, paths)
    }
    tests = [str(path) for path in python.find_tests(paths)[:SAMPLED_TESTS]]

    async def tests_match(pattern: str) -> bool:
        return bool(tests) and (await try_git(root, "grep", "-qE", pattern, commit, "--", *tests)).ok

    return Facts(
        paths,
        texts,
        tests_are_scripts=not await tests_match("def test"),
        tests_need_pytest=await tests_match(_PYTEST_STYLE),
        installed_pytest=await _installed_pytest() if tests else None,
        has_uv=bool(shutil.which("uv")),
    )


async def _installed_pytest() -> str | None:
    # The probe runs in `/`, because Python imports from the folder that it starts in.
    probe = ["python3", "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pytest'))"]
    with suppress(OSError, subprocess.CalledProcessError), anyio.move_on_after(PROBE_TIMEOUT):
        await anyio.run_process(probe, cwd="/", stdin=subprocess.DEVNULL)
        return "python3 -m pytest"
    return "pytest" if shutil.which("pytest") else None
