"""``meerkat doctor``, beside a real supervisor."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopstate.files import read_json_object, write_json
from supervisor.loop import control
from tests.agents.test_roles import PI, install
from tests.support.meerkat import COMMAND
from tests.support.processes import is_running
from tests.support.repositories import git, make_repository
from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def before_the_night(meerkat):
    hour = time.localtime().tm_hour
    meerkat.configure(HOURS=f"{(hour + 3) % 24}:00-{(hour + 5) % 24}:00", MIN_FREE_MEMORY="1M", MIN_FREE_DISK="1M")


def failures(report):
    return {finding["check"]: finding for finding in report["findings"] if finding["level"] == "fail"}


def begin_with(home, line):
    program = home / "bin/claude"
    program.write_text(program.read_text().replace("\n", f"\n{line}\n", 1))


def test_a_healthy_night_exits_0_and_starts_no_run(meerkat, repo, stub):
    meerkat.add(repo)
    meerkat.start()

    with ThreadPoolExecutor() as pool:
        text = pool.submit(meerkat, "doctor")
        report = meerkat.json("doctor")

    assert (report["ok"], report["examined_by"]) == (True, "supervisor")
    checks = {"service", "PATH", "board", "holds", "hours", "budget", "disk", "power", "queue", "agent claude"}
    assert {finding["check"] for finding in report["findings"]} == {*checks, "warnings", "sandbox", "project shop"}
    assert "The queue would run" in text.result().stdout
    assert stub.calls() == []
    assert list((meerkat.state.path / "doctor").iterdir()) == []


def test_a_variable_that_only_the_shell_has_fails_until_it_is_mended(meerkat, home, repo, stub):
    begin_with(home, '[ -n "$GATEWAY_KEY" ] || { echo "GATEWAY_KEY is not set" >&2; exit 1; }')
    shell = {"GATEWAY_KEY": "hush-hush-hush"}
    meerkat.add(repo)
    meerkat("config", "set", "SANDBOX", "off")  # which an install would turn on, and which hides the stub's Python
    meerkat("service", "install", "--scheduler", "none", env=shell)

    report = meerkat.json("doctor", env=shell, expect=1)

    assert list(failures(report)) == ["agent claude"]
    assert "hush" not in str(report)
    mend = f'meerkat() {{ {" ".join(COMMAND)} "$@"; }}; {failures(report)["agent claude"]["mend"]}'
    subprocess.run(["sh", "-c", mend], env=os.environ | shell, check=True)
    meerkat("doctor", env=shell)


def test_a_named_variable_that_only_the_shell_has_fails_though_the_agent_starts(meerkat, repo, stub):
    meerkat.configure(AGENT_ENV="GATEWAY_KEY")
    meerkat.add(repo)
    meerkat.start()

    report = meerkat.json("doctor", env={"GATEWAY_KEY": "hush-hush-hush"}, expect=1)

    assert "GATEWAY_KEY is set in your shell" in failures(report)["agent claude"]["message"]


def test_without_a_supervisor_the_shell_examines_and_nothing_is_made(meerkat, stub):
    done = meerkat("doctor", expect=1)

    assert "Examined from this shell" in done.stdout
    assert "No supervisor is running" in done.stdout
    assert "claude 0.0.0" in done.stdout
    assert not meerkat.root.exists()


def test_each_broken_project_and_a_pause_is_named_with_its_mend(meerkat, repo, stub, tmp_path):
    gone, nameless = make_repository(tmp_path / "gone"), make_repository(tmp_path / "nameless", identity=False)
    meerkat.add(gone)
    meerkat.add(nameless, "Do it", "--kind", "pi")
    meerkat.add(repo, "Do it", "--verify", "cd . && no-such-tool --all")
    shutil.rmtree(gone)
    meerkat("pause")

    report = meerkat.json("doctor", expect=1)

    found = failures(report)
    assert found.keys() == {"supervisor", "holds", "project gone", "project shop", "queue"}
    assert found["project gone"]["mend"] == "meerkat project set gone --dir FOLDER"
    assert found["holds"]["mend"] == "meerkat resume"
    assert found["queue"]["mend"].startswith("npm install")
    assert "user.email" in str(report)
    assert all(finding["mend"] for finding in report["findings"] if finding["level"] != "ok")


def test_a_tool_that_set_up_may_put_in_a_venv_is_mended_by_its_path(meerkat, repo, stub):
    meerkat("project", "add", repo, "--setup", "sh make.sh .venv")
    meerkat.add(repo, "Do it", "--verify", "no-such-tool tests")

    findings = meerkat.json("doctor", expect=1)["findings"]

    assert [each["level"] for each in findings if ".venv/bin/no-such-tool" in (each["mend"] or "")] == ["warn"]


def test_a_base_that_is_gone_and_no_slots_fail(meerkat, repo, stub):
    git(repo, "branch", "release")
    meerkat.add(repo)
    meerkat("project", "set", "shop", "--base-ref", "release")
    git(repo, "branch", "--delete", "release")
    meerkat.configure(MAX_CONCURRENCY=0)

    found = failures(meerkat.json("doctor", expect=1))

    assert found["project shop"]["mend"] == "meerkat project set shop --base-ref REF"
    assert found["queue"]["mend"] == "meerkat config set MAX_CONCURRENCY 3"


def test_a_base_that_fails_its_checks_is_one_finding_with_a_command_that_works(meerkat, repo, tmp_path):
    del meerkat.env["MEERKAT_TASKPANEL_HOURS"]
    meerkat("project", "add", repo, "--verify", f"test -f {tmp_path}/tool")
    cards = [meerkat.add(repo, "Held", "--run", "touch mine") for _ in range(2)]
    meerkat.run_until_idle()

    found = failures(meerkat.json("doctor", expect=1))["queue"]

    assert found["mend"] == f"meerkat retry {cards[0]}"
    assert found["message"].startswith(f"{', '.join(cards)}: Project shop already fails")
    assert f"`test -f {tmp_path}/tool` exited 1" in found["message"]
    (tmp_path / "tool").touch()
    meerkat(*found["mend"].split()[1:])
    meerkat.run_until_idle()
    assert [meerkat.status_of(card) for card in cards] == ["in_review"] * 2


def test_what_an_agent_prints_of_a_secret_goes_no_further(meerkat, home, stub):
    begin_with(home, 'echo "$MY_KEY refused by $HTTPS_PROXY" >&2; exit 1')
    meerkat.env |= {"MY_KEY": "hush-hush-hush", "HTTPS_PROXY": "http://me:hush@127.0.0.1:1/?token=hush"}
    meerkat.configure(AGENT_ENV="MY_KEY")
    meerkat.start()

    done = meerkat("doctor", expect=1, env={"MY_KEY": ""})

    assert "refused by" in done.stdout
    assert "hush" not in done.stdout + done.stderr + meerkat.log()


@pytest.mark.parametrize("name", [".env.claude", "loop/state.db", "installation/service.json"])
def test_a_corrupt_file_is_a_finding(meerkat, name):
    (meerkat.root / name).parent.mkdir(parents=True)
    (meerkat.root / name).write_bytes(b"MEERKAT_TASKPANEL_MAX_CONCURRENCY=many\n" * 40)

    assert name in str(failures(meerkat.json("doctor", expect=1)))


def test_a_wrong_token_fails_and_is_not_shown(meerkat, repo):
    meerkat.add(repo)

    report = meerkat.json("doctor", "--token", "td_" + "a" * 64, expect=1)

    assert "board" in failures(report)
    assert "td_a" not in str(report)


def test_a_hanging_agent_holds_up_no_card_and_ends_with_the_supervisor(meerkat, home, folder, stub):
    begin_with(home, 'echo $$ > "$HOME/hung.tmp"; mv "$HOME/hung.tmp" "$HOME/hung"; exec sleep 300')
    meerkat.start()
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(meerkat.json, "doctor", expect=1, env={"PATH": os.environ["PATH"].split(":")[1]})
        eventually((home / "hung").exists)

        meerkat.reaches(meerkat.add(folder, "Chore", "--run", "true"), "in_review")
        meerkat.kill(signal.SIGTERM)

    assert "ended before it answered" in failures(asked.result())["supervisor"]["message"]
    eventually(lambda: not is_running(int((home / "hung").read_text())))


def test_a_request_of_another_version_is_refused_and_an_old_one_dropped(meerkat, stub):
    meerkat.start()
    (folder := meerkat.state.path / "doctor").mkdir()
    write_json(folder / "new.request", {"version": 99, "live": True})
    write_json(folder / "old.request", {"version": 1, "live": True})
    os.utime(folder / "old.request", (0, 0))

    control.ask_to_examine(meerkat.state)

    assert "another version" in str(eventually(lambda: read_json_object(folder / "new.answer")))
    assert ([file.name for file in folder.iterdir()], stub.calls()) == (["new.answer"], [])


def test_a_reviewer_whose_agent_is_missing_fails_a_card_that_lands_by_review(meerkat, home, repo, stub):
    install(home / PI, "rev", lanes=["reviewer"])
    meerkat.add(repo, "Mine")
    meerkat.start()
    meerkat("doctor")

    meerkat.add(repo, "Unattended", "--accept", "auto")

    assert list(failures(meerkat.json("doctor", expect=1))) == ["review"]


def test_a_landing_that_waits_and_a_full_review_limit_fail(meerkat, repo, stub):
    meerkat.configure(REVIEW_LIMIT=1)
    card = meerkat.add(repo, "Edit", "--run", "echo theirs > README.md")
    meerkat("run", "--until-idle", env={"MEERKAT_TASKPANEL_HOURS": ""})
    (repo / "README.md").write_text("mine")
    meerkat("accept", card)
    meerkat.add(repo, "Next")
    meerkat.start()

    found = failures(meerkat.json("doctor", expect=1))

    assert "README.md" in found["landing"]["message"]
    assert "REVIEW_LIMIT" in found["queue"]["message"]


def test_a_paused_agent_fails_nothing_where_another_takes_over(meerkat, home, repo, stub):
    install_stub(home, "codex")
    meerkat("pause", "--kind", "claude")
    meerkat.add(repo)
    meerkat.start()

    assert "agent codex" in {finding["check"] for finding in meerkat.json("doctor")["findings"]}


def test_a_trial_that_has_not_ended_is_a_warning(meerkat, repo, stub):
    meerkat("project", "add", repo, "--verify", "tail -f /dev/null")
    meerkat.add(repo)
    meerkat.start()

    assert "If that fails" in meerkat("doctor").stdout


def test_settings_in_a_pipe_are_a_finding(meerkat):
    meerkat.root.mkdir()
    os.mkfifo(meerkat.root / ".env")

    assert "is a pipe" in meerkat("doctor", expect=1).stdout
