"""One small calculator, tested with pytest, with node's test runner and through a Makefile."""

import os
import shutil
import sys
from typing import NamedTuple

import pytest


class Project(NamedTuple):
    tools: tuple[str, ...]
    check: str
    files: dict[str, str]
    broken: dict[str, str]
    deleted: dict[str, str | None]  # the failing test
    skipped: dict[str, str]
    exits_0: dict[str, str]


def needs(project):
    if missing := [tool for tool in project.tools if not shutil.which(tool)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing[0]} is not installed")


_OTHER, _ADD = (
    "import calc, pytest\ndef test_other():\n    assert calc\n",
    "def test_add():\n    assert calc.add(1, 2) == 3\n",
)
_PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q\n"
PYTEST = Project(
    (),
    "sh check.sh",
    {
        "calc.py": "def add(a, b):\n    return a + b\n",
        "tests/test_calc.py": _OTHER + _ADD,
        "pyproject.toml": "[project]\nname = 'calc'\ndependencies = []\n",
        "check.sh": _PYTEST,
    },
    {"calc.py": "def add(a, b):\n    return a - b  # broken\n"},
    {"tests/test_calc.py": _OTHER},
    {"tests/test_calc.py": f"{_OTHER}@pytest.mark.skip\n{_ADD}"},
    {"check.sh": f"{_PYTEST}exit 0\n"},
)

_HEAD = "const { test } = require('node:test'), assert = require('node:assert'), { add } = require('../calc.js');\n"
_ADDS = "test('adds', () => {\n  assert.equal(add(1, 2), 3);\n});\n"
NODE = Project(
    ("node", "npm"),
    "npm test --no-update-notifier",
    {
        "calc.js": "exports.add = (a, b) => a + b;\n",
        "test/calc.js": _HEAD + _ADDS,
        "package.json": '{"name": "calc", "scripts": {"test": "sh check.sh"}}',
        "check.sh": "node --test test/calc.js\n",
    },
    {"calc.js": "exports.add = (a, b) => a - b;\n"},
    {"test/calc.js": _HEAD},
    {"test/calc.js": _HEAD + _ADDS.replace("test(", "test.skip(")},
    {"check.sh": "node --test test/calc.js\nexit 0\n"},
)

_RUN = 'for each in tests/*.sh; do sh "$each" || exit 1; done\n'
_CASE = '. ./built; [ "$(add 1 2)" = 3 ]\n'
MAKE = Project(
    ("make",),
    "make test",
    {
        "calc.sh": "add() { echo $(($1 + $2)); }\n",
        "tests/add.sh": _CASE,
        "tests/other.sh": "sh calc.sh\n",
        "run-tests.sh": _RUN,
        "Makefile": "RUN = sh\n.PHONY: test\ntest:\n\tcat calc.sh > built\n\t$(RUN) run-tests.sh\n",
    },
    {"calc.sh": "add() { echo $(($1 - $2)); }\n"},
    {"tests/add.sh": None},
    {"tests/add.sh": f"exit 0  # skipped\n{_CASE}"},
    {"run-tests.sh": f"({_RUN})\nexit 0\n"},
)
