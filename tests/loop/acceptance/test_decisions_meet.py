"""A user's decision, at the very moment at which the supervisor acts on the card."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually

DECISIONS = pytest.mark.parametrize("decision", [["cancel"], ["reject", "--why", "No."]], ids=lambda words: words[0])


def until(file):
    return f"until test -e {file}; do sleep 0.05; done"


def delivered(meerkat, repo, *options):
    card = meerkat.add(repo, "Write", "--run", "touch new", *options)
    meerkat.run_until_idle()
    return card


def hold_the_fast_forward(home, *, after):
    """Have git stop just before or after it moves the user's checkout, until ~/go exists."""
    real, wait = os.path.realpath(shutil.which("git")), f"touch {home}/held; {until(home / 'go')}"
    held = f'{real} "$@"; {wait}; exit' if after else wait
    (home / "bin/git").write_text(f'#!/bin/sh\ncase "$*" in *"merge --ff-only"*) {held};; esac\nexec {real} "$@"\n')
    (home / "bin/git").chmod(0o755)


def held_at_the_move(meerkat, repo, home, *, after):
    card = delivered(meerkat, repo)
    hold_the_fast_forward(home, after=after)
    meerkat.start()
    meerkat("accept", card, "--no-wait")
    eventually((home / "held").exists)
    return card


def has_opened_the_store(*words):
    """Whether our command with these words has got as far as the state directory."""
    with suppress(psutil.Error):
        commands = [child for child in psutil.Process().children() if set(words) <= set(child.cmdline())]
        return any(file.path.endswith("state.db") for command in commands for file in command.open_files())


@pytest.mark.parametrize("word", ["cancelled", "blocked"])
def test_what_stops_a_landing_during_its_checks_is_what_accept_reports(meerkat, repo, home, word):
    card = delivered(meerkat, repo)
    meerkat("project", "set", "shop", "--verify", f"touch {home}/checking; {until(home / 'never')}")
    with ThreadPoolExecutor() as pool:
        accepting = pool.submit(meerkat, "accept", card, expect=1)
        eventually((home / "checking").exists)

        if word == "cancelled":
            meerkat("cancel", card)
        else:
            meerkat.api("POST", f"/tasks/{card}/move", {"to": "blocked"})

        assert word in accepting.result().stdout
    assert not (repo / "new").exists()


@DECISIONS
def test_a_decision_while_the_branch_moves_is_refused(meerkat, repo, home, decision):
    card = held_at_the_move(meerkat, repo, home, after=False)

    with ThreadPoolExecutor() as pool:
        deciding = pool.submit(meerkat, *decision, card, expect=1)
        eventually(lambda: deciding.done() or has_opened_the_store(decision[0], card))
        (home / "go").touch()

        assert any(words in deciding.result().stderr for words in ("already landed", "is done"))
    meerkat.reaches(card, "done")
    assert (repo / "new").exists()


@DECISIONS
def test_so_is_one_after_the_supervisor_died_between_the_move_and_its_record(meerkat, repo, home, decision):
    card = held_at_the_move(meerkat, repo, home, after=True)
    meerkat.kill()
    (home / "go").touch()

    assert "already landed" in meerkat(*decision, card, expect=1).stderr

    landed = git(repo, "rev-parse", "main")
    commit_files(repo / ".worktrees" / card, {"late": ""})
    [again] = meerkat.json("accept", card)["cards"]
    assert (again["commit"], again["added"], meerkat.status_of(card)) == (landed, [], "done")


@pytest.mark.parametrize("mode", ["human", "auto"])
def test_a_criterion_that_is_added_during_the_run_does_not_keep_the_card_open(meerkat, stub, repo, tmp_path, mode):
    card = meerkat.add(repo, "Write", "--body", f"RUN: touch new\nAWAIT: {tmp_path}/go", "--accept", mode)
    meerkat.start()
    eventually(stub.calls)
    meerkat("edit", card, "--criterion", "It is neat")
    (tmp_path / "go").touch()

    if mode == "human":
        eventually(lambda: meerkat.show(card)["review"] == "approved")
        assert "is done" in meerkat("accept", card).stdout

    meerkat.reaches(card, "done")
    assert (repo / "new").exists()
    assert ["It is neat" in call["prompt"] for call in (*stub.calls(), *stub.reviews())] == [False, True]


@pytest.mark.parametrize("command", [["project", "set", "shop"], ["edit"]], ids=["the project's", "the card's"])
def test_a_check_that_is_added_while_a_landing_waits_runs(meerkat, repo, command):
    card = delivered(meerkat, repo)
    (repo / "new").write_text("mine\n")
    assert "waits" in meerkat("accept", card).stdout
    meerkat(*command, *[card] * (command == ["edit"]), "--verify", "test ! -e new")
    (repo / "new").unlink()

    meerkat.start()

    meerkat.reaches(card, "blocked")
    assert git(repo, "ls-tree", "--name-only", "main") == "README.md"
    shown, [reported] = meerkat.show(card), meerkat.json("report")["cards"]
    assert (shown["checked"], [run["outcome"] for run in shown["checks"]]) == (False, ["failed"])
    assert reported["checks"] == {"outcome": "failed", "passed": 0, "total": 1}


@pytest.mark.parametrize("is_accepted", [False, True], ids=["in review", "waiting to land"])
def test_a_card_follows_its_repository_to_a_new_folder(meerkat, repo, is_accepted):
    card = delivered(meerkat, repo)
    if is_accepted:
        (repo / "new").write_text("mine\n")
        assert "waits" in meerkat("accept", card).stdout
        (repo / "new").unlink()
    moved = repo.rename(repo.with_name("moved"))

    meerkat("project", "set", "shop", "--dir", moved)

    assert "b/new" in meerkat("diff", card).stdout
    assert meerkat.json("report")["cards"][0]["diff"]["files"] == 1
    assert "is done" in meerkat("accept", card).stdout
    assert ((moved / "new").exists(), list((moved / ".worktrees").iterdir())) == (True, [])
