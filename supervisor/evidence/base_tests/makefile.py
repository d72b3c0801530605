"""The parts of a Makefile that decide what a check runs, as against those that build the code. Pure."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # make reads the first of these that it finds

_LINE = r"(?>(?:.*\\\r?\n)*).*\n"
_BETWEEN = r"(?>(?: *(?:#.*|(?:ifn?eq|ifn?def|else|endif)\b.*)?\r?\n)*)"
_RULE = re.compile(rf"(?P<names>[^\s:=#][^:=#\n]*)::?(?![:=])(?P<head>{_LINE})(?P<recipe>(?:{_BETWEEN}\t{_LINE})*)")
_VARIABLE = re.compile(rf"[ \t]*(?:export |override )*(?P<name>[\w.]+)[ \t]*[:?+!]*=(?P<value>{_LINE})")
_OTHER = re.compile(_LINE)
_REFERENCE = re.compile(r"\$[({]([\w.]+)")
_ALWAYS = {".IGNORE", ".ONESHELL", ".DEFAULT_GOAL", "$SHELL", "$.SHELLFLAGS", "$MAKEFLAGS", "$.DEFAULT_GOAL"}
# A runner reads these from its environment, so no recipe has to name them.
_ALWAYS |= {"$PYTEST_ADDOPTS", "$PYTEST_PLUGINS", "$NODE_OPTIONS", "$GOFLAGS"}
_FOR_BUILDING = re.compile(
    r"\$(CC|CXX|(C|CXX|CPP|LD)FLAGS|(LD)?LIBS|INC\w*|(?!TEST)\w*(SRCS?|SOURCES|OBJS?|OBJECTS|HEADERS))", re.IGNORECASE
)
_MACRO = re.compile(r"(?<![\w-])(?:-[DU] ?[A-Za-z]|-include )\S*")  # but not the system's, such as _GNU_SOURCE
_OBJECTS = re.compile(r"\.o\b|OBJ", re.IGNORECASE)
BUILD_STEP = re.compile(r"all|(pre|post)?(build|compile|bundle|generate|clean|install|prepare|deps|setup|venv)\b.*")
NAMED_AS_CHECK = re.compile(r"(^|[_.:/-])(run)?(tests?|checks?|verify|lint|ci|specs?|unit)([_.:/-]|$)", re.IGNORECASE)


class Statement(NamedTuple):
    text: str
    names: tuple[str, ...] = ()  # a rule's targets, or a variable's name after a $
    needs: tuple[str, ...] = ()  # a rule's prerequisites
    commands: str = ""  # a rule's recipe, or a variable's value


def statements(text: str) -> list[Statement]:
    text, found, position = text.removesuffix("\n") + "\n", [], 0
    while position < len(text):
        if match := _VARIABLE.match(text, position):
            found.append(Statement(match[0], (f"${match['name']}",), commands=match["value"]))
        elif match := _RULE.match(text, position):
            needs, _, inline = match["head"].partition(";")
            found.append(Statement(match[0], (*match["names"].split(),), (*needs.split(),), inline + match["recipe"]))
        else:
            match = _OTHER.match(text, position)
            assert match
            found.append(Statement(match[0]))
        position = match.end()
    return found


def used_by(text: str, targets: Collection[str]) -> list[Statement]:
    """The rules of the targets, and the rules and variables that those use, unless they build the code."""
    parsed = statements(text)
    phony = {name for each in parsed if ".PHONY" in each.names for name in each.needs}
    names, pending = set(), set(targets)
    while pending:
        names |= pending
        used = [each for each in parsed if pending.intersection(each.names)]
        needs = {name for each in used for name in each.needs if name in phony or NAMED_AS_CHECK.search(name)}
        variables = {f"${name}" for each in used for name in _REFERENCE.findall(each.text)}
        pending = {n for n in needs | variables if not (BUILD_STEP.fullmatch(n) or _FOR_BUILDING.fullmatch(n))} - names
    return [each for each in parsed if names.intersection(each.names)]


def _flags_of_tests(text: str, other: str, used: Collection[Statement]) -> set[str]:
    """The variables whose macros differ, and with which ``other`` compiles nothing but tests.

    A macro there makes the code that is tested differ from the code that is shipped.
    """
    if any(_OBJECTS.search(each.text) for each in used):  # make's built-in rules compile those, with the same flags
        return set()
    ours, theirs = statements(text), statements(other)

    def macros(parsed: list[Statement], name: str) -> set[str]:
        return {macro for each in parsed if name in each.names for macro in _MACRO.findall(each.commands)}

    def is_for_tests(name: str) -> bool:
        users = (each for each in theirs if name[1:] in _REFERENCE.findall(each.text))
        return all(each in used or any(map(NAMED_AS_CHECK.search, each.names)) for each in users)

    names = {f"${name}" for each in used for name in _REFERENCE.findall(each.text)}
    return {name for name in names if macros(ours, name) != macros(theirs, name) and is_for_tests(name)}


def _deciding_names(used: Collection[Statement]) -> set[str]:
    variables = {f"${name}" for each in used for name in _REFERENCE.findall(each.text)}
    names = {name for each in used for name in each.names}
    return _ALWAYS | names | {name for name in variables if not _FOR_BUILDING.fullmatch(name)}


def without_rules_of(text: str, other: str, targets: Collection[str]) -> str:
    """``text``, without what would override the targets' rules and variables if ``other`` included it."""
    names, parsed = _deciding_names(used_by(other, targets)), statements(text)
    kept = [each for each in parsed if not names.intersection(each.names)]
    return text if kept == parsed else "".join(each.text for each in kept)


def with_rules_of(text: str, other: str, targets: Collection[str], files: Collection[str] = ()) -> str:
    """``text``, with whatever the targets use in ``other`` as it is there.

    A statement that differs only in naming one of ``files`` stays, since a new source file must be compiled too.
    """
    stems = {posixpath.basename(path).partition(".")[0] for path in files}

    def gist(statement: Statement) -> list[list[str]]:
        lines = statement.text.replace("\\\n", " ").split("\n")
        words = ([w for w in line.split() if posixpath.basename(w).partition(".")[0] not in stems] for line in lines)
        return [line for line in words if line and not line[0].startswith("#")]

    used = used_by(other, targets)
    names = _deciding_names(used) | _flags_of_tests(text, other, used)
    theirs = defaultdict(list)
    for statement in statements(other):
        if names.intersection(statement.names):
            theirs[statement.names].append(statement)
    result = []
    for ours in statements(text):
        if not names.intersection(ours.names):
            result.append(ours)
        elif theirs[ours.names]:
            wanted = theirs[ours.names].pop(0)
            result.append(ours if gist(ours) == gist(wanted) else wanted)
    result += [statement for left in theirs.values() for statement in left]
    return text if result == statements(text) else "".join(each.text for each in result)
