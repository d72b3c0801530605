import shlex
import shutil
import subprocess
import sys

import pytest
from click.shell_completion import ShellComplete

from supervisor.cli.main import meerkat as top_command
from supervisor.install.program import Version, put_on_path
from tests.support.processes import processes_under
from tests.support.terminal import on_terminal
from tests.support.waiting import missing


def offers(line):
    *words, typed = line.split(" ")
    return [item.value for item in ShellComplete(top_command, {}, "meerkat", "").get_completions(words, typed)]


def files_under(home):
    return {path: path.stat().st_mtime_ns for path in home.rglob("*")}


@pytest.fixture
def launcher(command, home, repo, tmp_path):
    """The command as install.sh puts it on the PATH, and one card."""
    put_on_path(Version(tmp_path), home, {"PATH": str(home / "bin")})
    command("add", "Fix it", "--dir", repo)


def test_commands_and_options_are_offered():
    assert offers("re") == ["report", "reject", "revert", "retry", "resume"]
    assert offers("--st") == ["--state-dir"]
    assert offers("service re") == ["restart", "render"]
    assert offers("accept --no") == ["--no-wait"]


def test_each_command_is_offered_the_cards_that_it_can_take(command, repo, home):
    for title in ("One", "Two", "Three"):
        command("add", title, "--dir", repo)
    command("cancel", "SHOP-0003")
    before = files_under(home)

    assert offers("show sh") == ["SHOP-0001", "SHOP-0002", "SHOP-0003"]
    assert offers("add Title --after shop-0002") == ["SHOP-0002"]
    assert offers("cancel shop-0001 ") == ["SHOP-0002"]
    assert offers("retry ") == ["SHOP-0003"]
    assert offers("accept ") == offers("show other") == []
    assert offers("project set S") == offers("pause --project ") == ["shop"]
    assert files_under(home) == before


def test_completing_starts_no_board_and_is_silent_about_bad_settings(meerkat, home, monkeypatch):
    monkeypatch.setenv("TASKD_PORT", "0")
    before = files_under(home)

    assert offers("show ") == offers("project set ") == offers("--env-file absent show ") == []
    assert (files_under(home), processes_under(home)) == (before, [])


def shell(name):
    return shutil.which(name) or missing(f"{name} is not installed")


@pytest.mark.parametrize(
    ("name", "flag", "first"), [("bash", "--norc", ":"), ("zsh", "--no-rcs", "autoload compinit; compinit -uD")]
)
def test_tab_completes_a_card_in_a_real_shell(name, flag, first, launcher):
    with on_terminal([shell(name), flag]) as terminal:
        terminal.type(f'{first}; eval "$(meerkat completion {name})"; echo loaded $?\n')
        terminal.shows("loaded 0")
        terminal.type("meerkat show sh\t\n")

        assert "SHOP-0001  Fix it" in terminal.shows("Priority")


def test_fish_offers_a_card_with_its_title(launcher):
    script = f"{shlex.quote(sys.executable)} -m supervisor completion fish | source; complete -C 'meerkat show sh'"

    done = subprocess.run([shell("fish"), "--no-config", "-c", script], capture_output=True, text=True, check=True)

    assert done.stdout == "SHOP-0001\ttodo: Fix it\n"
