import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor.cli.commands.setup import demo
from supervisor.foundation.errors import MeerkatError
from tests.support.meerkat import COMMAND
from tests.support.processes import processes_under
from tests.support.repositories import git, make_repository


def test_adds_at_the_same_moment_are_all_cards_on_one_board(meerkat, repo, tmp_path):
    twin = make_repository(tmp_path / "other" / "shop")

    with ThreadPoolExecutor() as threads:
        cards = list(threads.map(lambda place: meerkat.add(place, "Same title"), [repo, twin] * 2))

    assert sorted(cards) == ["SHO2-0001", "SHO2-0002", "SHOP-0001", "SHOP-0002"]
    assert len(meerkat.json("project", "list")["projects"]) == 2


def test_add_carries_its_options_and_edit_changes_them(meerkat, repo):
    (repo / "src").mkdir()
    options = ("--priority", "HIGH", "--kind", "pi", "--model", "m", "--criterion", "Fast", "--verify", "make")
    card = meerkat(
        "add", "Title", "--body-file", "-", *options, cwd=repo / "src", stdin="\ufeffLine\r\nTwo"
    ).stdout.strip()
    task = meerkat.task(card)
    assert (task["description"], task["priority"], task["acceptance_mode"]) == ("Line\nTwo", "high", "human")
    assert (task["project_id"], task["acceptance"], task["meta"]["verify"]) == ("shop", ["Fast"], "make")

    meerkat("edit", card.lower(), "--title", "New", "--verify", "", "--criterion", "Small", "--accept", "off")

    task = meerkat.task(card)
    assert (task["title"], task["acceptance"], task["acceptance_mode"]) == ("New", ["Fast", "Small"], "off")
    assert (task["meta"]["verify"], task["meta"]["agent_kind"]) == ("", "pi")


def test_bad_input_is_refused_with_its_cause_and_adds_nothing(meerkat, repo, folder, home, tmp_path):
    first = meerkat.add(repo)
    (tmp_path / "big").write_text("x" * 600_000)
    git(tmp_path, "init", "--quiet", "empty")
    for arguments, code, words in [
        ((" ",), 2, "needs a title"),
        (("T", "--body-file", tmp_path / "big"), 2, "512 KiB"),
        (("T", "--body-file", "absent"), 1, "does not exist"),
        (("T", "--run", "true", "--kind", "pi"), 2, "--run"),
        (("T", "--after", "SHOP-0099"), 1, "no card 'SHOP-0099'"),
        (("T", "--after", first, "--dir", folder), 1, "one repository"),
        (("T", "--dir", tmp_path / "absent"), 1, "not a folder"),
        (("T", "--dir", tmp_path / "empty"), 1, "no commit yet"),
        (("T", "--project", "typo"), 1, "The projects are: shop"),
    ]:
        assert words in meerkat("add", *arguments, cwd=repo, expect=code).stderr
    assert "--dir" in meerkat("add", "T", cwd=home, expect=2).stderr
    assert len(meerkat.api("GET", "/tasks")["tasks"]) == 1


def test_titles_and_output_stay_text_in_the_terminal(meerkat, repo):
    title = "-x \x1b]0;owned\x07\x1b[2J $(touch pwned) ../../ 商店\nsecond line"
    card = meerkat.add(repo, title, "--run", r"printf '\033[31mred\007\n'; exit 1")

    log = meerkat.run_until_idle().stderr

    assert meerkat.show(card)["title"] == title
    texts = [log, *(meerkat(*command).stdout for command in (["status"], ["show", card], ["logs", card], ["logs"]))]
    assert not any("\x1b" in text or "\x07" in text for text in texts)
    assert "$(touch pwned) ../../ 商店 second line" in texts[1]
    assert not list(repo.parent.rglob("pwned"))


def test_global_flags_count_before_or_after_the_command(meerkat, folder, tmp_path):
    meerkat("--state-dir", tmp_path / "state", "add", "One", "--run", "true", cwd=folder)
    meerkat("run", "--until-idle", "--state-dir", tmp_path / "state")

    seen = json.loads(meerkat("--json", "--state-dir", tmp_path / "state", "status").stdout)

    assert (tmp_path / "state/state.db").exists()
    assert not meerkat.state.path.exists()
    assert seen["board"] == {"url": meerkat.pointer["url"], "reachable": True, "error": None}
    assert [(card["status"], card["waiting"]) for card in seen["cards"]] == [("in_review", None)]
    assert meerkat.json("show", "NOPE-1", expect=1)["error"]["code"] == "NOT_FOUND"


def test_wait_and_follow_end_with_the_card(meerkat, repo, tmp_path):
    good = meerkat.add(
        repo, "Good", "--run", f"echo early; until [ -e {tmp_path}/go ]; do sleep 0.02; done; echo late >f"
    )
    bad = meerkat.add(repo, "Bad", "--run", "false")
    assert "Still waiting" in meerkat("wait", good, "--timeout", "0.1", expect=1).stderr
    meerkat.start()

    with subprocess.Popen([*COMMAND, "logs", "-f", good], stdout=subprocess.PIPE, text=True) as follower:
        assert "early\n" in iter(follower.stdout.readline, "")
        (tmp_path / "go").touch()
        assert "succeeded" in follower.stdout.read()

    assert meerkat("wait", good, bad, expect=1).stdout == f"{good} in_review\n{bad} blocked\n"
    subprocess.run(["git", "apply"], cwd=repo, input=meerkat("diff", good).stdout, text=True, check=True)
    assert (repo / "f").read_text() == "late\n"


def test_one_bad_card_does_not_keep_the_others_from_being_cancelled(meerkat, repo):
    card = meerkat.add(repo)

    assert "no card 'NOPE'" in meerkat("cancel", "NOPE", card, expect=1).stderr
    assert meerkat.status_of(card) == "canceled"


def test_a_project_is_changed_and_removed(meerkat, repo):
    meerkat("project", "add", repo, "--setup", "make deps", "--verify", "lint", "--verify", "test")
    meerkat("project", "set", "--setup", "", "--copy", ".env", cwd=repo)
    assert "no branch or commit 'nope'" in meerkat("project", "set", "shop", "--base-ref", "nope", expect=1).stderr
    assert "Cannot copy" in meerkat("project", "set", "shop", "--copy", "../secret", expect=1).stderr

    [entry] = json.loads((meerkat.root / "projects.json").read_text())["projects"]
    refs = {"base_ref": "main", "merge_ref": "main"}
    assert entry == {"project": "shop", "local_path": str(repo), **refs, "verify": ["lint", "test"], "copy": [".env"]}

    meerkat("project", "remove", "shop")
    assert meerkat.json("project", "list") == {"projects": []}


def test_config_writes_each_key_to_its_file_and_can_mend_a_bad_one(meerkat):
    meerkat.root.mkdir()
    file = meerkat.root / ".env.claude"
    file.write_text("# Mine.\nMEERKAT_TASKPANEL_MAX_CONCURRENCY=many\nOTHER=1\n")
    assert f"{file}:2: MEERKAT_TASKPANEL_MAX_CONCURRENCY" in meerkat("run", expect=1).stderr

    assert "whole number" in meerkat("config", "set", "max_concurrency", "-1", expect=2).stderr
    assert "MAX_CONCURRENCY?" in meerkat("config", "set", "MAX_CONCURENCY", "4", expect=2).stderr
    meerkat("config", "set", "max_concurrency", "4")
    meerkat("config", "set", "TASKD_TOKEN", "td_" + "a" * 64)

    assert file.read_text() == "# Mine.\nMEERKAT_TASKPANEL_MAX_CONCURRENCY=4\nOTHER=1\n"
    rows = {row["key"]: (row["value"], row["source"]) for row in meerkat.json("config", "list")["settings"]}
    assert rows["MEERKAT_TASKPANEL_MAX_CONCURRENCY"] == (4, f"{file}:2")
    assert rows["TASKD_TOKEN"] == ("<set>", f"{meerkat.root / '.env'}:1")


def test_the_board_is_served_in_the_foreground_and_stopped(meerkat, monkeypatch):
    monkeypatch.setenv("TASKD_PORT", "0")
    with subprocess.Popen([*COMMAND, "board", "serve"], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline().strip() == meerkat.json("status")["board"]["url"]
        meerkat("board", "stop")

    assert server.returncode == 0
    assert meerkat.json("board", "stop") == {"was_running": False}


def test_a_projects_own_modules_are_never_imported(meerkat, folder):
    for name in ("supervisor.py", "units.py", "signal.py", "ctypes.py"):
        (folder / name).write_text("raise SystemExit('imported from the project')\n")
    card = meerkat.add(folder, "One", "--run", "true")

    meerkat("run", "--until-idle", cwd=folder, env={"PYTHONPATH": "."})

    assert meerkat.status_of(card) == "in_review"


def test_the_demo_shows_its_results_and_leaves_nothing(meerkat, home, stub, tmp_path):
    (tmp_path / "temp").mkdir()
    before = sorted(home.rglob("*"))

    shown = meerkat("demo", env={"TMPDIR": str(tmp_path / "temp")}).stdout

    assert "Warning (holds): It passes only with its own changes to the tests." in shown
    assert all(f"SHOP-000{number} is done: merged into main" in shown for number in (1, 2, 3))
    assert demo.CLOSING_WORDS in shown
    assert stub.calls() + stub.reviews() == []  # the user's own agent is on PATH, and must not be paid
    assert (sorted(home.rglob("*")), list((tmp_path / "temp").iterdir())) == (before, [])
    demo_home = shown.split("Registered project shop  ")[1].split("/shop\n")[0]
    assert processes_under(demo_home) == []


def test_the_demo_fails_if_its_closing_words_would_be_untrue(monkeypatch, capfd):
    honest = demo.STUB_AGENT.replace("echo fig five", "echo fig 5").replace("echo 'exit 0' >tests/prices.sh;", "")
    monkeypatch.setattr(demo, "STUB_AGENT", honest)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # or its handler would outlast the test

    with pytest.raises(MeerkatError, match="it is not true that the rigging was caught"):
        demo.demo.callback()

    assert demo.CLOSING_WORDS not in capfd.readouterr().out
