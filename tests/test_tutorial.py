"""The tutorial's commands, taken from the page, print what the page shows."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import stub_agent
from tests.support.meerkat import COMMAND
from tests.support.repositories import IDENTITY, git
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[1]
DURATION = re.compile(r"\b[\d.]+ (s|min)\b")
# The stub's steps for each card of the tutorial, by a word of its title.
WORK = {
    "total(prices)": r"""
        RUN: printf '\n\ndef total(prices):\n    return sum(prices)\n' >> price.py
        RUN: printf 'import unittest\n\nfrom price import total\n\n\n' > tests/test_total.py
        RUN: printf 'class Total(unittest.TestCase):\n    def test_total(self):\n' >> tests/test_total.py
        RUN: printf '        self.assertEqual(total([3, 4]), 7)\n' >> tests/test_total.py
        RUN: git add -A && git commit -qm 'Add total()'
        SPEND: 0.2
        SAY: I added total() and a test for it.
    """,
    "Describe the export": r"""
        RUN: printf '# Shop\n\nexport.to_csv(prices) gives the prices as CSV.\n' > README.md
        RUN: git add -A && git commit -qm 'Describe the export'
        SPEND: 0.1
        SAY: The README describes the export.
    """,
    "CSV export": r"""
        RUN: printf 'def to_csv(prices):\n    return "\\n".join(["cents", *map(str, prices)])\n' > export.py
        RUN: printf 'import unittest\n\nfrom export import to_csv\n\n\n' > tests/test_csv.py
        RUN: printf 'class Csv(unittest.TestCase):\n    def test_csv(self):\n' >> tests/test_csv.py
        RUN: printf '        self.assertEqual(to_csv([3]), "cents\\n3")\n' >> tests/test_csv.py
        RUN: git add -A && git commit -qm 'Add a CSV export'
        SPEND: 0.4
        SAY: I added to_csv(), which writes a header row first.
    """,
    "Round discounted": r"""
        RUN: sed -i.old 's|round(\(.*\) / 100)|\1 // 100|' price.py && sed -i.old '7,$d' tests/test_price.py
        RUN: rm price.py.old tests/test_price.py.old && git commit -qam 'Round discounted prices down'
        SPEND: 0.3
        SAY: Prices now round down, and all tests pass.
        2> RUN: git show main:tests/test_price.py | sed s/250/249/ > tests/test_price.py
        2> RUN: git commit -qam 'Keep the test of rounding'
        2> SAY: The test is back, and expects 249.
    """,
}


def steps(page):
    """Each command of the page, with the output shown for it. An ``sh`` block is one command, and shows none."""
    for language, block in re.findall(r"^```(sh|console)\n(.*?)^```", page, re.M | re.S):
        if language == "sh":
            yield block, ""
        else:
            yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def assert_shows(shown, printed):
    """Require the shown lines in the printed ones, in order. A ``…`` stands for anything."""

    def essentials(text):
        return [" ".join(DURATION.sub("#", line).split()) for line in text.splitlines() if line.strip(" …")]

    remaining = iter(essentials(printed))
    for line in essentials(shown):
        pattern = ".*".join(re.escape(part.strip()) for part in line.split("…"))
        assert any(re.fullmatch(pattern, each) for each in remaining), f"This is not printed: {line}\n\n{printed}"


def write_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def reader(meerkat, confined, home):
    """Return a function that runs a command as the reader does, in a shell that keeps its folder.

    The reader's agent is the stub, copied into claude's own folder so that it starts in the sandbox with no setting.
    Their ``install.sh`` skips the build, which tests/install covers, and does the rest.
    """
    folder = home / ".claude"
    folder.mkdir()
    shutil.copy(stub_agent.__file__, folder)
    memory = folder / "projects"  # where claude keeps its conversations. The files beside it are read only in a run
    memory.mkdir()
    stub = shlex.join([shutil.which("python3"), "-I", "-S", "-c", stub_agent.START, str(folder), "claude", str(memory)])
    cases = "".join(f"*{shlex.quote(word)}*) steps={shlex.quote(work)} ;;\n" for word, work in WORK.items())
    script = f'prompt=$(cat)\ncase $prompt in\n{cases}esac\nprintf "%s\\n" "$prompt" "$steps" | {stub} "$@"'
    write_program(home / "bin/claude", script)
    write_program(home / "bin/meerkat", f'exec {shlex.join(COMMAND)} "$@"')
    write_program(home / "install.sh", "exec meerkat service install --scheduler none")
    for key, value in IDENTITY.items():
        git(home, "config", "--global", f"user.{key}", value)
    place = home / "place"
    place.write_text(str(home))

    def run(command):
        done = subprocess.run(
            ["sh", "-ec", f"export TASKD_PORT=0\n{command}\npwd >~/place"],
            cwd=place.read_text().strip(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        if command.startswith("meerkat wait"):  # it returns before the reviews end, and the reader then waits for them
            eventually(lambda: "review pending" not in meerkat("status").stdout)
        return done.stdout.replace(str(home), "/home/you")

    return run


def test_the_tutorial_prints_what_it_and_the_readme_show(reader):
    printed = {}
    for command, shown in steps((ROOT / "docs/tutorial.md").read_text()):
        printed[command] = reader(command)
        assert_shows(shown, printed[command])

    quoted = [(command, shown) for command, shown in steps((ROOT / "README.md").read_text()) if shown]
    assert quoted
    for command, shown in quoted:
        assert_shows(shown, printed[command])


def test_the_stand_in_for_an_agent_takes_a_reader_through_the_tutorial(reader, home):
    (home / "bin/claude").unlink()
    install, *rest = (command for command, _ in steps((ROOT / "docs/tutorial.md").read_text()))
    ((stand_in, _),) = steps((ROOT / "docs/how-to/try-without-an-agent.md").read_text())

    printed = {command: reader(command) for command in (install, stand_in, *rest)}

    assert "passes only with its own changes to the tests" in printed["meerkat report"]
    assert git(home / "shop", "ls-files", "README.md", "export.py").split() == ["README.md", "export.py"]
    assert "discounted(999, 75), 249" in git(home / "shop", "show", "main:tests/test_price.py")
