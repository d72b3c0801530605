"""Following a check's command to the scripts, make targets and package scripts that it runs."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import dropwhile, pairwise
from typing import NamedTuple

from supervisor.evidence.base_tests import makefile
from supervisor.evidence.base_tests.makefile import BUILD_STEP, MAKEFILES, NAMED_AS_CHECK
from supervisor.evidence.base_tests.manifests import scripts_of
from supervisor.evidence.submission import Rules

MAX_FILES_READ = 50

_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_SCRIPT_FOLDER = re.compile(r"""\$\(dirname[^)]*\)["']?/|\$[({]?\w+[)}]?["']?/""")
_MAKE = re.compile(r"g?make|\$[({]MAKE[)}]")
_BEFORE_PROGRAM = re.compile(
    r"-.*|\w+=.*|\$.*|\d+[smh]?|[!{.]|if|then|else|do|exec|env|time|timeout|nice|source|command|run|uv|poetry|pdm|npx"
    r"|bundle|coverage|(.*/)?((ba|da|z)?sh|python[\d.]*|node|tsx|ruby|perl|php)"
)
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "turbo")
_FOLDER_OPTIONS = ("cd", "-C", "--prefix", "--dir", "--cwd")

ReadFile = Callable[[str], Awaitable[str | None]]


@dataclass
class Reach:
    """What the checks run, as the base has it."""

    scripts: set[str] = field(default_factory=set)
    make_targets: set[str] = field(default_factory=set)
    makefiles: set[str] = field(default_factory=set)
    package_scripts: set[str] = field(default_factory=set)  # patterns
    words: set[str] = field(default_factory=set)  # of all the commands


class _Text(NamedTuple):
    commands: str
    folder: str  # in which they run
    is_check: bool = False  # the check's own command
    script: str | None = None  # the file that holds them, unless that is a manifest


class _Command(NamedTuple):
    words: list[str]  # from the program on
    folder: str
    decides: bool  # its exit status counts, which it does not before a pipe


async def follow_checks(rules: Rules, read: ReadFile) -> Reach:
    reach, seen = Reach(), set[_Text]()
    pending = [_Text(check, rules.folder, is_check=True) for check in rules.checks]
    while pending and len(seen) < len(rules.checks) + MAX_FILES_READ:
        if (text := pending.pop(0)) in seen:
            continue
        seen.add(text)
        reach.words |= set(re.findall(r"[\w-]+", text.commands))
        for command in _commands(text):
            program = command.words[0]
            if _MAKE.fullmatch(program):
                pending += await _follow_make(command, text, reach, read)
            elif program in _PACKAGE_MANAGERS:
                pending += await _follow_package(command, text, reach, read)
            elif _is_judge(command, text, rules):
                pending += await _follow_script(command, text, reach, read)
    return reach


def _commands(text: _Text) -> Iterator[_Command]:
    folder = text.folder
    for statement in _SEPARATOR.split(_SCRIPT_FOLDER.sub("./", text.commands.replace("\\\n", " "))):
        parts = statement.split("|")
        for part in parts:
            words = [word.strip("\"'") for word in part.strip(" \t\r()").lstrip("@+-").split()]
            words = list(dropwhile(lambda word: _BEFORE_PROGRAM.fullmatch(word) and not _MAKE.fullmatch(word), words))
            inside = next(
                (_join(folder, name) for option, name in pairwise(words) if option in _FOLDER_OPTIONS), folder
            )
            if words[:1] == ["cd"]:
                folder = text.folder if "$" in part else inside
            elif words:
                yield _Command(words, inside, part is parts[-1])


def _is_judge(command: _Command, text: _Text, rules: Rules) -> bool:
    """Whether the program passes judgement on the code, and is not itself the code that is judged."""
    program = command.words[0]
    if NAMED_AS_CHECK.search(program):
        return "." in program or "/" in program or text.script is None
    is_shell = program.endswith((".sh", ".bash")) or (program.startswith("./") and "." not in program[2:])
    is_script = is_shell or (rules.are_projects_checks and "." in program)
    return is_script and command.decides and text.script is None


async def _follow_script(command: _Command, text: _Text, reach: Reach, read: ReadFile) -> list[_Text]:
    for folder in dict.fromkeys((command.folder, posixpath.dirname(text.script or command.folder + "/"))):
        path = _join(folder, command.words[0])
        if (content := await read(path)) is not None:
            reach.scripts.add(path)
            is_shell = path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", content)
            return [_Text(content, command.folder, script=path)] if is_shell else []
    return []


async def _follow_make(command: _Command, text: _Text, reach: Reach, read: ReadFile) -> list[_Text]:
    named = [name for option, name in pairwise(command.words) if option == "-f"]
    for path in (_join(command.folder, name) for name in named or MAKEFILES):
        if (content := await read(path)) is not None:
            first = next(
                (each.names for each in makefile.statements(content) if each.names and each.names[0][0].isalpha()), ()
            )
            targets = _steps(command.words[1:], text) or [name for name in first if NAMED_AS_CHECK.search(name)]
            reach.makefiles.add(path)
            reach.make_targets.update(targets)
            return [
                _Text(each.commands, command.folder, script=path if each.names[0].startswith("$") else None)
                for each in makefile.used_by(content, targets)
            ]
    return []


async def _follow_package(command: _Command, text: _Text, reach: Reach, read: ReadFile) -> list[_Text]:
    wanted = ["test" if name == "t" else name for name in _steps(command.words[1:], text)]
    reach.package_scripts.update(wanted)
    scripts = scripts_of(await read(_join(command.folder, "package.json")) or "")
    names = [name for name in scripts if any(fnmatchcase(name, pattern) for pattern in wanted)]
    return [_Text(scripts.get(when + name, ""), command.folder) for name in names for when in ("pre", "", "post")]


def _steps(arguments: Sequence[str], text: _Text) -> list[str]:
    """The targets or scripts that the arguments name. One that builds counts only if it is the check itself."""
    values = {name for option, name in pairwise(arguments) if option in (*_FOLDER_OPTIONS, "-f")}
    names = [word for word in arguments if word[:1].isalpha() and "=" not in word and word not in values]
    return [name for name in names if not BUILD_STEP.fullmatch(name) or (text.is_check and name != "all")]


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
