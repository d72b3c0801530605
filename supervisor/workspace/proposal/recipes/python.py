"""Python projects. Whatever is installed goes into ``.venv`` in the worktree, so that tests import the card's code."""

import re
import shlex
import tomllib
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from supervisor.workspace.proposal.recipes.facts import Facts, Recipe, table

_PYTHON = ".venv/bin/python"
_PIP = f"{_PYTHON} -m pip install -q"
_FOR_TESTS = ("test", "tests", "testing", "dev")
_TEST_FOLDERS = ("test", "tests", "testing", "src")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_NEEDS_BUILD = re.compile(r"install_requires|extras_require|tests_require|ext[_-]modules|maturin|scikit.build|mesonpy")


def recipe(facts: Facts) -> Recipe | None:
    try:
        pyproject = tomllib.loads(facts.text("pyproject.toml"))
    except (ValueError, RecursionError):
        pyproject = {}
    tests = [] if facts.tests_are_scripts else find_tests(facts.paths)
    requirements = _requirements(facts)
    declarations = "\n".join(map(facts.text, (*_MANIFESTS, *requirements)))
    uses_pytest = bool(tests) and (
        facts.tests_need_pytest
        or "pytest" in declarations + facts.text("tox.ini")
        or not {"pytest.ini", "conftest.py", "tests/conftest.py"}.isdisjoint(facts.paths)
        or not all(test.name.startswith("test") for test in tests)
    )
    has_dependencies = requirements or _declares_dependencies(pyproject) or _NEEDS_BUILD.search(declarations)

    if has_dependencies:
        reason, setup = _install(facts, pyproject, requirements, uses_pytest)
    elif uses_pytest and not facts.installed_pytest:
        reason, setup = "pytest tests", f"python3 -m venv .venv && {_PIP} pytest"
    elif tests:
        reason, setup = "pytest tests" if uses_pytest else "unittest tests", None
    else:
        return None

    python = _PYTHON if setup else "python3"
    if uses_pytest:
        commands = [f"{_PYTHON} -m pytest" if setup else str(facts.installed_pytest)]
    elif tests and "manage.py" in facts.paths:
        commands = [f"{python} manage.py test"]
    else:
        commands = [f"{python} -m unittest{start}" for start in _unittest_arguments(tests, facts.paths)]
    prefix = ""
    if not (has_dependencies and _is_package(facts, pyproject)):
        if any(path.startswith("src/") and path.endswith(".py") for path in facts.paths):
            prefix = "PYTHONPATH=src:. "
        elif commands == ["pytest"]:
            prefix = "PYTHONPATH=. "
    return Recipe(reason, setup, " && ".join(prefix + command for command in commands) or None)


def find_tests(paths: frozenset[str]) -> list[PurePosixPath]:
    """The project's own test files, and not those of examples or of vendored code."""
    named = (PurePosixPath(path) for path in paths if re.search(r"(^|/)(test_[^/]*|tests?|[^/]*_test)\.py$", path))
    return sorted(
        path
        for path in named
        if len(path.parts) == 1 or path.parts[0] in _TEST_FOLDERS or f"{path.parts[0]}/__init__.py" in paths
    )


def _unittest_arguments(tests: list[PurePosixPath], paths: frozenset[str]) -> list[str]:
    """Return the arguments for one unittest run per folder that it must start in.

    unittest searches packages only, and may report success when it found nothing.
    """
    starts = {
        next((str(folder) for folder in test.parents if str(folder / "__init__.py") not in paths), ".")
        for test in tests
    }
    return ["" if start == "." else f" discover -s {shlex.quote(start)}" for start in sorted(starts)]


def _requirements(facts: Facts) -> list[str]:
    files = [
        name
        for name in sorted(facts.texts)
        if re.fullmatch(r".*requirements.*\.txt", name) and re.search(r"^\s*[^#\s]", facts.text(name), re.MULTILINE)
    ]
    return [name for name in files if re.search(r"^requirements\.txt$|test|dev", name)] or files


def _declares_dependencies(pyproject: dict[str, Any]) -> bool:
    project, poetry = table(pyproject, "project"), table(pyproject, "tool", "poetry")
    return bool(
        project.get("dependencies")
        or "dependencies" in str(project.get("dynamic"))
        or _for_tests(table(project, "optional-dependencies"))
        or _for_tests(table(pyproject, "dependency-groups"))
        or table(poetry, "dependencies").keys() - {"python"}
        or poetry.get("group")
        or poetry.get("dev-dependencies")
        or table(pyproject, "tool", "uv").keys() & {"dev-dependencies", "workspace"}
    )


def _for_tests(names: Iterable[str]) -> list[str]:
    return [name for name in _FOR_TESTS if name in names]


def _is_package(facts: Facts, pyproject: dict[str, Any]) -> bool:
    return bool("setup.py" in facts.paths or table(pyproject, "project") or table(pyproject, "build-system"))


def _install(facts: Facts, pyproject: dict[str, Any], requirements: list[str], uses_pytest: bool) -> tuple[str, str]:
    extras = _for_tests(table(pyproject, "project", "optional-dependencies"))
    groups = [f"--group {name}" for name in _for_tests(table(pyproject, "dependency-groups"))]
    if "uv.lock" in facts.paths and facts.has_uv:
        steps = [" ".join(["uv sync --frozen", *(f"--extra {name}" for name in extras), *groups])]
        if uses_pytest and 'name = "pytest"' not in facts.text("uv.lock"):
            steps.append("uv pip install -q pytest")
        return "uv.lock", " && ".join(steps)
    if "poetry.lock" in facts.paths:
        install = "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
        steps = [" ".join([install, *(f"--extras {name}" for name in extras)])]
        if uses_pytest and 'name = "pytest"' not in facts.text("poetry.lock"):
            steps.append(f"{_PIP} pytest")
        return "poetry.lock", " && ".join(steps)

    old_style = (facts.text("setup.py") + facts.text("setup.cfg")).partition("extras_require")[2]
    extras = extras or _for_tests(re.findall(r"(\w+)[\"']?\s*[:=]", old_style))
    wanted = [f"-r {shlex.quote(name)}" for name in requirements] + groups + ["pytest"] * uses_pytest
    if _is_package(facts, pyproject):
        wanted.insert(0, f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    steps = ["python3 -m venv .venv"]
    if groups:
        steps.append(f"{_PIP} 'pip>=25.1'")  # the first version with --group
    if wanted:
        steps.append(" ".join([_PIP, *wanted]))
    return next(name for name in (*requirements, *_MANIFESTS) if name in facts.paths), " && ".join(steps)
