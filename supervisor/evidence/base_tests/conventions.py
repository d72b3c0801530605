"""Which files are tests, and which settings tell a tool what to run, by each ecosystem's conventions. Pure."""

import posixpath
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import NamedTuple

from supervisor.evidence.patterns import matcher

_CODE = re.compile(
    r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|groovy|cs|fs|swift|c|cc|cpp|cxx|h|hpp|m|php|exs?|erl|hs|ml|clj|lua|pl|t"
    r"|dart|zig|jl|[rR]|sh|bash|bats|feature)$"
)
_IN_TEST_FOLDER = re.compile(r"(^|/)([Tt]ests?|__(tests|snapshots|mocks)__|testdata|testsuite|e2e|\w+[._-][Tt]ests)/")
_NAMED_AS_TEST = re.compile(
    r"(^|/)(spec/.*|t/[^/]+\.t|tests?([_-][^/]*)?\.\w+|[^/]*([._-](tests?|spec|cy)|[a-z]Tests?)\.\w+|[^/]*\.(bats|feature))$"
)


class Tool(NamedTuple):
    files: tuple[str, ...] = ()  # names of files that hold nothing but its settings
    keys: tuple[str, ...] = ()  # its settings in a manifest: a path in TOML or JSON, or a section of an INI file


# A test runner is often started in ways that we cannot follow, so its settings always count.
_RUNNERS = Tool(
    (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc"),
        *("sitecustomize.py", "usercustomize.py", "jest.config.*", "jest.setup.*", "vitest.config.*"),
        *("vitest.workspace.*", "vitest.setup.*", ".mocharc*", "ava.config.*", ".taprc", ".borp.y*ml", "karma.conf.*"),
        *("playwright.config.*", "cypress.config.*", "node.config.json", ".c8rc*", ".nycrc*", ".rspec", "phpunit.xml*"),
        "nextest.toml",
    ),
    (
        *("tool.pytest", "tool.coverage", "pytest", "tool:pytest", "coverage:*", "jest", "mocha", "ava", "tap", "nyc"),
        *("c8", "test", "package.autotests", "lib.test", "lib.doctest", "lib.harness", "workspace.default-members"),
    ),
)
# These count where a check starts them.
_TOOLS = {
    "tox": Tool(("tox.toml",), ("tool.tox", "tox", "tox:tox", "testenv*")),
    "nox": Tool(("noxfile.py",)),
    "ruff": Tool(("ruff.toml", ".ruff.toml"), ("tool.ruff",)),
    "flake8": Tool((".flake8",), ("flake8",)),
    "pylint": Tool((".pylintrc", "pylintrc"), ("tool.pylint",)),
    "mypy": Tool(("mypy.ini", ".mypy.ini"), ("tool.mypy", "mypy", "mypy-*")),
    "pyright": Tool(("pyrightconfig.json",), ("tool.pyright",)),
    "hatch": Tool((), ("tool.hatch.envs",)),
    "poe": Tool((), ("tool.poe",)),
    "pre-commit": Tool((".pre-commit-config.yaml",)),
    "npm": Tool((".npmrc",)),
    "eslint": Tool((".eslintrc*", ".eslintignore", "eslint.config.*"), ("eslintConfig",)),
    "biome": Tool(("biome.json*",)),
    "tsc": Tool(("tsconfig*.json",)),
    "clippy": Tool(("clippy.toml", ".clippy.toml"), ("lints", "workspace.lints")),
    "golangci-lint": Tool((".golangci.*",)),
    "rubocop": Tool((".rubocop*.yml",)),
    "rake": Tool(("Rakefile",)),
    "just": Tool(("justfile", "Justfile", ".justfile")),
    "task": Tool(("Taskfile.y*ml",)),
}


def is_code(path: str) -> bool:
    return _CODE.search(path) is not None


def is_test_file(path: str, patterns: tuple[str, ...] = ()) -> bool:
    """The project's own ``patterns``, if it has any, replace the conventions."""
    if patterns:
        return matcher(patterns)(path)
    return bool(_IN_TEST_FOLDER.search(path) or (is_code(path) and _NAMED_AS_TEST.search(path)))


def settings_of(words: Collection[str]) -> Tool:
    """The files and keys that steer checks whose commands hold these words."""
    tools = [_RUNNERS, *(tool for name, tool in _TOOLS.items() if name in words)]
    return Tool(tuple(name for tool in tools for name in tool.files), tuple(key for tool in tools for key in tool.keys))


def is_among(path: str, names: Collection[str]) -> bool:
    return any(fnmatchcase(posixpath.basename(path), name) for name in names)
