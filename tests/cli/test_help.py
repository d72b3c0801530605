import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from supervisor.cli import commands
from supervisor.cli.commands import COMMANDS
from supervisor.cli.main import main, meerkat


def walk(command, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, (*path, name))


def parse(arguments):
    """Return the names of the commands that these arguments lead to, and run none of them."""
    command, context, path = meerkat, meerkat.make_context("meerkat", list(arguments)), []
    while isinstance(command, click.Group):
        name, command, arguments = command.resolve_command(context, arguments)
        context = command.make_context(name, list(arguments), parent=context)
        path.append(name)
    return tuple(path)


def calls_in(examples):
    """The arguments of each ``meerkat`` in some lines of shell."""
    for line in re.sub(r'"\$\((.*?)\)"', r"; \1 ;", examples).splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split, commands = True, [[]]
        for word in words:
            commands.append([]) if word in ("|", "&&", ";", ">", "<") else commands[-1].append(word)
        yield from (command[1:] for command in commands if command[:1] == ["meerkat"])


@pytest.mark.parametrize("path", [path for path, _ in walk(meerkat)], ids=lambda path: " ".join(("meerkat", *path)))
def test_help_has_examples_of_the_command_and_they_parse(path, capsys):
    assert main([*path, "--help"]) == 0

    examples = capsys.readouterr().out.partition("\nExamples:\n")[2]

    assert path in [parse(arguments)[: len(path)] for arguments in calls_in(examples)]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_table_of_commands_has_the_first_sentence_of_each_commands_help(name):
    assert COMMANDS[name].summary == meerkat.commands[name].get_short_help_str()


def test_every_module_with_a_command_is_in_the_table():
    folder = Path(commands.__file__).parent
    files = [file for file in folder.glob("*/*.py") if re.search(r"^@click.(command|group)", file.read_text(), re.M)]

    assert {f"{file.parent.name}.{file.stem}" for file in files} == {entry.module for entry in COMMANDS.values()}


def test_a_mistyped_command_gets_a_suggestion(capsys):
    assert main(["acept"]) == 2
    assert "'accept'" in capsys.readouterr().err


def test_whatever_names_a_card_or_a_path_completes():
    assert [
        (path, each.name)
        for path, command in walk(meerkat)
        for each in command.params
        if each.name in ("card", "cards") or each.metavar in ("CARD", "FILE", "DIR")
        if each._custom_shell_complete is None and not isinstance(each.type, click.Path | click.File)
    ] == []


def test_a_usage_error_quotes_no_escape_code(capsys):
    assert main(["stop", "\x1b]0;title\x07word"]) == 2
    assert "(word)" in capsys.readouterr().err


def test_help_and_status_import_only_what_they_need(monkeypatch):
    def packages_of(*arguments):
        argv = [sys.executable, "-I", "-X", "importtime", "-m", "supervisor", *arguments]
        said = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
        return set(re.findall(r"\| +(\w+)", said))

    monkeypatch.setenv("TASKD_PORT", "0")
    heavy = {"rich", "anyio", "asyncio", "httpx", "pydantic", "structlog", "psutil", "jinja2", "starlette", "sqlite3"}

    assert packages_of("--help") & {*heavy, "click"} == {"click"}
    assert packages_of("completion", "zsh") & heavy == set()
    assert packages_of("status", "--help") & heavy == set()
    assert packages_of("status") & {"rich", "httpx", "h11"} == {"h11"}

    for name, value in {"_MEERKAT_COMPLETE": "bash_complete", "COMP_WORDS": "meerkat ", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert packages_of() & heavy == set()
