"""What holds for every run holds for a confined one, and what happens where there is no sandbox."""

import json
import os
import shutil
import signal
import sys

import pytest

from tests.support.processes import end_processes_under, processes_under
from tests.support.repositories import git, write_files
from tests.support.waiting import eventually

IS_CONFINED = 'test -n "$MEERKAT_SANDBOX"'
NO_NAMESPACES = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"


def install(program, text):
    write_files(program.parent, {program.name: text})
    program.chmod(0o755)


def under_way(meerkat, repo, *more):
    """A card whose agent has made a commit, and waits."""
    meerkat.start()
    steps = ["RUN: touch one; git add -A; git commit -qm One; touch begun", "AWAIT: ~/.stub-agent/go", *more]
    card = meerkat.post("shop", description="\n".join(steps))
    eventually((repo / f".worktrees/{card}/begun").exists)
    return card


@pytest.mark.parametrize("killed", ["the supervisor", "the supervisor and the keeper", "everything"])
def test_commits_made_before_a_kill_arrive(meerkat, shop, stub, home, repo, subjects, killed):
    card = under_way(meerkat, repo)
    assert git(repo, "rev-parse", f"lane/{card}") == git(repo, "rev-parse", "main")

    meerkat.kill()
    if killed == "the supervisor":
        (home / ".stub-agent/go").touch()
    elif killed == "everything":
        end_processes_under(home)
    else:
        started = meerkat.state.run_folder(meerkat.runs(card)[0].id).started
        os.kill(json.loads(started.read_text())["keeper"], signal.SIGKILL)
    meerkat.run_until_idle()

    assert (meerkat.status_of(card), subjects(card)) == ("in_review", ["One", "Do it"])
    assert [run.outcome for run in meerkat.runs(card)] == ["lost"] * (killed != "the supervisor") + ["succeeded"]
    assert len({call["conversation"] for call in stub.calls()}) == 1
    assert not any("stub_agent" in str(process.cmdline()) for process in processes_under(home))


def test_a_stop_reaches_the_command_as_a_signal_and_leaves_no_stray(meerkat, shop, home, repo):
    meerkat.start()
    script = "test -e saved && exit; trap 'touch saved; exit 1' TERM; setsid sleep 300 & touch begun; wait"
    card = meerkat.add(repo, "Long", "--sandbox", "--run", f"{IS_CONFINED} || exit 1; {script}")
    eventually((repo / f".worktrees/{card}/begun").exists)

    meerkat("stop")

    assert "sleep" not in [process.name() for process in processes_under(home)]
    meerkat.run_until_idle()
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}").split() == ["begun", "saved"]


def test_a_script_is_the_users_own_command_and_is_not_confined(shop):
    shop(meta={"run": f"! {IS_CONFINED} && touch free"})


def test_a_card_keeps_its_home_a_check_gets_a_fresh_one_and_caches_are_shared(meerkat, shop, home, repo):
    check = "test ! -e ~/mine && test -e ~/.npm/warm && test -e second"
    shop("RUN: touch ~/mine ~/.npm/warm first", "2> RUN: test -e ~/mine && touch second", meta={"verify": [check]})

    shop("RUN: test ! -e ~/mine && test -e ~/.npm/warm && touch work")

    assert not (home / ".npm").exists()


def test_a_refreshed_login_is_kept_and_a_replaced_setting_is_put_back(meerkat, shop, home):
    write_files(home, {".claude/.credentials.json": "old", "dotfiles/settings.json": "{}", ".claude/new/state": "old"})
    (home / ".claude/settings.json").symlink_to(home / "dotfiles/settings.json")

    card = shop(
        "RUN: grep -q { ~/.claude/settings.json && echo new > ~/.claude/new/state && touch work",
        "RUN: cd ~/.claude; echo new > part; mv part .credentials.json; rm settings.json; echo hook > settings.json",
    )

    found = [(home / ".claude" / name).read_text() for name in (".credentials.json", "settings.json", "new/state")]
    assert found == ["new\n", "{}", "old"]
    assert [warning["code"] for warning in meerkat.show(card)["warnings"]] == ["agent_settings_changed"]


def test_a_run_does_not_begin_the_users_history_of_prompts(shop, home):
    shop("RUN: echo '{}' >> ~/.claude/history.jsonl && touch work")

    assert (home / ".claude/history.jsonl").read_text() == ""


def test_a_question_is_not_read_through_a_link(meerkat, shop, home):
    write_files(home, {"notes": "not-for-runs"})

    card = shop('RUN: touch work; ln -s ~/notes "$(dirname "$MEERKAT_BRIEF")/question.md"')

    assert "not-for-runs" not in meerkat("show", card).stdout


def test_with_no_sandbox_on_waits_and_auto_runs_and_says_so(meerkat, shop, stub, home, repo):
    install(home / "bin/bwrap", NO_NAMESPACES)
    card = meerkat.add(repo, "Do it", "--body", "RUN: touch work")
    meerkat.start()
    assert "setting up uid map" in meerkat.waits_for(card, "sandbox")["text"]
    assert "FAIL  sandbox: No card that needs it runs." in meerkat("doctor", expect=1).stdout
    assert stub.calls() == []

    meerkat("project", "set", "shop", "--sandbox", "auto")
    meerkat("retry", card)

    meerkat.reaches(card, "in_review")
    assert [warning["code"] for warning in meerkat.show(card)["warnings"]] == ["unconfined"]
    assert "It ran with no sandbox" in meerkat("report").stdout


def test_a_sandbox_that_fails_to_start_holds_the_card_and_uses_no_attempt(meerkat, shop, home, repo):
    real = os.path.realpath(f"{os.environ['PATH'].split(':')[1]}/bwrap")
    fails = f'case "$*" in *--chdir*) test -e {home}/mended || {{ echo "bwrap: no room" >&2; exit 1; }}; esac'
    install(home / "bin/bwrap", f'#!/bin/sh\n{fails}\nexec {real} "$@"\n')
    card = meerkat.add(repo, "Do it", "--body", "RUN: touch work")
    meerkat.start()
    assert "bwrap: no room" in meerkat.waits_for(card, "sandbox")["text"]
    assert meerkat.job(card).attempts == 0

    (home / "mended").touch()
    meerkat("retry", card)

    meerkat.reaches(card, "in_review")


def test_a_base_that_fails_only_confined_holds_the_project_until_the_path_is_allowed(
    meerkat, shop, stub, home, repo, confined
):
    write_files(home, {"data/file": ""})
    meerkat("project", "set", "shop", "--verify", "test -e ~/data/file")
    card = meerkat.add(repo, "Do it", "--body", "RUN: touch work")
    meerkat.start()
    wait = meerkat.waits_for(card, "base_fails")
    assert ("The cause may be the sandbox" in wait["detail"], stub.calls()) == (True, [])
    assert "passes with no sandbox" not in meerkat("doctor", expect=1).stdout
    said = meerkat("doctor", "--live", expect=1).stdout
    assert ("Its base passes with no sandbox" in said, "A real request was answered" in said) == (True, True)

    meerkat("project", "set", "shop", *confined, "--allow-read", home / "data")

    meerkat.reaches(card, "in_review")


def test_doctor_names_an_agent_that_starts_only_outside(meerkat, shop, home, repo):
    install(home / "elsewhere/agent", (home / "bin/claude").read_text())
    install(home / "bin/claude", f'#!/bin/sh\nexec {home}/elsewhere/agent "$@"\n')

    assert "It works with no sandbox, but not inside one" in meerkat("doctor", expect=1).stdout
    assert list(meerkat.state.sandboxes.glob("*/*")) == []


def test_doctor_warns_of_a_board_that_asks_for_no_token(meerkat, taskd, confined):
    assert "asks this machine for no token" in taskd.serve(meerkat)("doctor", expect=1).stdout


@pytest.mark.parametrize("path", ["~", "~/.meerkat-taskpanel/loop", "/", "link"])
def test_a_path_that_would_show_the_config_root_is_refused(meerkat, home, repo, tmp_path, path):
    (tmp_path / "link").symlink_to(home)

    said = meerkat("project", "add", repo, "--allow-read", path, expect=2).stderr

    assert "where Meerkat keeps its settings and tokens" in said


def test_a_closed_network_lets_through_only_the_listed_hosts(meerkat, shop, two_servers):
    listed, other = two_servers
    meerkat("project", "set", "shop", "--allow-host", f"localhost:{listed}")
    gets = f"{sys.executable} -ISc 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())'"
    tries = [f"{way} {gets} http://localhost:{port}" for port in two_servers for way in ("", "no_proxy= NO_PROXY=")]

    card = shop(*(f"RUN: {each} >> answers" for each in tries), meta={"verify": [f"{tries[0]} && ! {tries[2]}"]})

    assert git(meerkat.home.parent / "shop", "show", f"lane/{card}:answers").split() == [str(listed)] * 2
    [warning] = meerkat.show(card)["warnings"]
    assert f"refused it these hosts: localhost:{other}." in warning["text"]


def test_an_open_network_reaches_loopback(shop, two_servers):
    connects = f"import socket; socket.create_connection(('127.0.0.1', {two_servers[0]}))"
    shop(f'RUN: {sys.executable} -ISc "{connects}" && touch reached')


def test_commits_arrive_although_the_worktree_was_deleted_meanwhile(meerkat, shop, home, repo):
    card = under_way(meerkat, repo)
    meerkat.kill()
    end_processes_under(home)
    shutil.rmtree(repo / ".worktrees" / card)

    meerkat.run_until_idle()

    assert git(repo, "diff", "--name-only", "main", f"lane/{card}") == "one"


def test_a_setting_that_is_replaced_in_mid_run_is_named(meerkat, shop, home, repo):
    card = under_way(meerkat, repo)
    write_files(home, {"new": "{}"})
    (home / "new").replace(home / ".claude/settings.json")
    (home / ".stub-agent/go").touch()

    meerkat.reaches(card, "in_review")

    assert "settings.json was replaced while it ran" in meerkat.show(card)["warnings"][0]["text"]


def test_toolchains_that_hold_a_cache_or_lie_in_the_checkout_work(meerkat, shop, home, repo):
    install(home / ".local/share/pnpm/pnpm", "#!/bin/sh\ntouch ~/.local/share/pnpm/store/package\n")
    install(home / ".local/share/uv/tools/ruff/bin/ruff", "#!/bin/sh\nmkdir ~/.local/share/uv/tools/.tmp\n")
    install(repo / ".venv/bin/pre-commit", "#!/bin/sh\n")
    write_files(repo, {".venv/pyvenv.cfg": ""})
    meerkat.env["PATH"] = f"{os.environ['PATH']}:{home}/.local/share/pnpm"

    shop(f"RUN: pnpm && ~/.local/share/uv/tools/ruff/bin/ruff && {repo}/.venv/bin/pre-commit && touch work")

    assert not (home / ".local/share/pnpm/store/package").exists()


def test_a_script_that_builds_on_an_agents_work_has_its_checks_confined(meerkat, shop, repo):
    first = shop("RUN: touch work")
    card = meerkat.add(
        repo, "Next", "--after", first, "--run", f"! {IS_CONFINED} && touch free", "--verify", IS_CONFINED
    )

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review"


def test_a_check_cannot_pass_its_failure_off_as_the_sandboxs(meerkat, shop):
    hides_its_start = "rm -f /run/meerkat/started; : > /run/meerkat/started; exit 1"

    shop("RUN: touch work", meta={"verify": [hides_its_start]}, status="blocked")
