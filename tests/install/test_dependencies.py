"""What the source imports, what pyproject.toml declares and what constraints.txt pins all agree."""

import ast
import re
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from supervisor.install.bootstrap import CHECKOUT, CONSTRAINTS, PACKAGES
from tests.support.waiting import missing

PYPROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
DEPENDENCIES = PYPROJECT["project"]["dependencies"]
EXTRAS = [line for extra in PYPROJECT["project"]["optional-dependencies"].values() for line in extra]
LINES = [line for line in CONSTRAINTS.read_text().splitlines() if not line.startswith("#")]
PINS = {canonicalize_name(name): version for name, _, version in (line.partition("==") for line in LINES)}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def with_all_it_needs(requirement):
    yield requirement
    extras = ("", *requirement.extras)
    for needed in map(Requirement, metadata.requires(requirement.name) or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
            yield from with_all_it_needs(needed)


def test_the_dependencies_are_exactly_what_the_source_imports():
    modules = {name for package in PACKAGES for file in (CHECKOUT / package).rglob("*.py") for name in imports_of(file)}
    providers = metadata.packages_distributions()
    imported = {canonicalize_name(providers[name][0]) for name in modules - {*sys.stdlib_module_names, *PACKAGES}}

    declared = {canonicalize_name(Requirement(line).name) for line in DEPENDENCIES}
    assert imported - {"mcp"} == declared - {"python-multipart"}  # an extra, and what starlette reads files with


def test_a_pin_is_a_name_and_a_version():
    assert [line for line in LINES if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []


@pytest.mark.parametrize("line", sorted({*DEPENDENCIES, *EXTRAS, *PYPROJECT["build-system"]["requires"]}))
def test_a_dependency_and_all_that_it_needs_are_pinned(line):
    try:
        needed = list(with_all_it_needs(Requirement(line)))
    except metadata.PackageNotFoundError as error:
        missing(f"{error.name} is not installed: use tests/run")
    pins = {each: PINS.get(canonicalize_name(each.name)) for each in needed}

    assert [str(each) for each, pin in pins.items() if not (pin and pin in each.specifier)] == []
