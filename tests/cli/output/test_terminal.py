import os
import re
import signal
import subprocess
import sys
import termios
import threading

import click
import pytest

from supervisor.cli.output.style import in_colour_of
from supervisor.cli.output.terminal import drawn_for
from supervisor.install import bootstrap
from tests.support.meerkat import COMMAND
from tests.support.relay import Relay
from tests.support.terminal import on_terminal

GIVE_SCREEN_BACK = "\x1b[?7h\x1b[?25h\x1b[?1049l"


def test_watch_follows_the_board_through_a_restart_and_gives_the_terminal_back(command, folder):
    command("add", "First \x1b[2J[red]", "--dir", folder)

    with on_terminal([*COMMAND, "status", "--watch"]) as terminal:
        assert "First [red]" in terminal.shows("Watching")
        assert not terminal.modes()[3] & termios.ECHO
        terminal.forget()
        command("edit", "PLAI-0001", "--title", "Renamed")
        assert re.fullmatch(r"\x1b\[4HPLAI-0001  todo  Renamed\x1b\[K", terminal.shows("Renamed"))

        command("board", "stop")
        terminal.shows("Waiting for the board")
        for number in range(8):
            command("add", f"Later {number}", "--dir", folder)
        terminal.shows("Later 7")

        terminal.forget()
        terminal.resize(10, 40)
        rows = re.findall(r"\x1b\[(\d+)H(.*?)\x1b\[K", terminal.shows("Watching"))
        assert [int(number) for number, _ in rows] == list(range(1, 11))
        assert max(len(click.unstyle(row)) for _, row in rows) < 40
        terminal.shows("… and 6 more todo")

        terminal.type("\x03")
        assert terminal.exit_code() == 130
        assert terminal.output().endswith(GIVE_SCREEN_BACK)
        assert terminal.modes()[3] & termios.ECHO


def test_watch_prints_into_a_pipe_only_what_changed(command, folder):
    card = command("add", "First", "--dir", folder)
    before = command("status")

    with subprocess.Popen([*COMMAND, "status", "--watch"], stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stdout.read(len(before)) == before
            command("edit", card, "--body", "This is not in the list.")
            command("cancel", card)
            after = f"\n\n{command('status')}\n"
            assert watcher.stdout.read(len(after)) == after
        finally:
            watcher.send_signal(signal.SIGINT)
        assert watcher.stdout.read() == ""


@pytest.mark.parametrize(
    ("env", "is_coloured"),
    [({"TERM": "xterm"}, True), ({"TERM": "xterm", "NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_is_for_a_terminal_that_wants_it(env, is_coloured, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    ends = {"terminal": os.openpty(), "pipe": os.pipe()}
    drawn = {}
    for name, (reader, writer) in ends.items():
        with open(writer, "w") as stream:
            drawn[name] = drawn_for(stream, [(in_colour_of("blocked"),)])
        os.close(reader)

    assert drawn == {"terminal": click.style("blocked", fg="red") if is_coloured else "blocked", "pipe": "blocked"}


def test_run_and_wait_show_progress_and_every_command_takes_a_card_in_any_case(command, repo, tmp_path):
    script = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; echo new >f"
    card = command("add", "First", "--dir", repo, "--run", script).lower()
    follower = command("add", "Second", "--dir", repo, "--run", "false", "--after", card).title()

    with on_terminal([*COMMAND, "run"]) as run, on_terminal([*COMMAND, "wait", card, follower]) as wait:
        run.shows("1 running · 1 queued · 0 delivered · nothing spent today · SHOP-0001 (work)")
        wait.shows("0 of 2 settled · running SHOP-0001")
        (tmp_path / "go").touch()

        assert wait.exit_code() == 1
        assert click.unstyle(wait.output()).endswith("\rSHOP-0001 in_review\r\nSHOP-0002 blocked\r\n")
        assert click.style("blocked", fg="red") in run.shows("0 running · 0 queued · 1 delivered")
        run.type("\x03")
        assert run.exit_code() == 0
        assert click.unstyle(run.output()).endswith("supervisor ended\r\n")

    assert command("show", card).startswith("SHOP-0001")
    assert "+new" in command("diff", card)
    assert "succeeded" in command("logs", card)
    for verb, *rest in (("answer", "Go on"), ("edit", "--title", "New"), ("cancel",), ("retry",)):
        assert command(verb, follower, *rest).startswith("SHOP-0002")
    assert command("accept", card, "--no-wait") == "SHOP-0001 is accepted"
    assert command("reject", card, "--why", "Again").startswith("SHOP-0001")


def test_a_step_of_the_install_is_a_spinner_on_a_terminal_and_a_line_in_a_pipe(tmp_path, capsys):
    bootstrap.run("Building", ["true"])
    assert capsys.readouterr().err == "Building\n"

    step = ["sh", "-c", f"until [ -e {tmp_path}/go ]; do sleep 0.02; done"]
    program = f"import runpy; runpy.run_path({bootstrap.__file__!r})['run']('Building', {step!r})"
    with on_terminal([sys.executable, "-I", "-S", "-c", program]) as terminal:
        terminal.shows(" s /")
        (tmp_path / "go").touch()

        assert terminal.exit_code() == 0
        assert re.search(r"\rBuilding  \d+ s\x1b\[K\r\n\Z", terminal.output())


def test_import_counts_its_cards_on_a_terminal_and_not_in_a_pipe(meerkat, taskd, folder, tmp_path):
    (tmp_path / "plan.md").write_text("- [ ] First\n- [ ] Second\n- [ ] Third\n")
    relay, seen = Relay(taskd.url), threading.Event()
    relay.stops_at = lambda _, write: b"Second" in write[1] and not seen.wait(60)
    meerkat.env["TASKD_URL"] = relay.url
    try:
        with on_terminal([*COMMAND, "import", "plan.md", "--dir", folder], meerkat.env) as terminal:
            terminal.shows("adding card 2 of 3")
            seen.set()

            assert terminal.exit_code() == 0
            assert "\r\x1b[KPLAI-0001  First\r\n" in terminal.output()
        piped = meerkat("import", "plan.md", "--dir", folder)
    finally:
        relay.end()

    assert piped.stderr == "Added 0 cards. 3 imported before.\n"
