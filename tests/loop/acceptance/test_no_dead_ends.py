"""Wherever a card has stopped, it names a command that leads on."""

import pytest

from tests.support.repositories import commit_files, git


def run_remedy(meerkat, card):
    meerkat(*meerkat.show(card)["wait"]["remedy"].split()[1:])


@pytest.mark.parametrize("board", ["embedded", "TaskPanel's"])
def test_a_card_that_its_reviewer_blocked_can_still_be_accepted(meerkat, stub, repo, taskd, board):
    meerkat = meerkat if board == "embedded" else taskd.serve(meerkat)
    meerkat.configure(REWORK_MAX_ROUNDS=1)
    body = "RUN: echo one > new\n2> RUN: echo two > new\nR> SAY: VERDICT: REJECT"
    card = meerkat.add(repo, "Write", "--body", body, "--criterion", "It is neat")
    meerkat.run_until_idle()
    shown = meerkat.show(card)
    assert (shown["status"], f"meerkat accept {card}" in shown["waiting"]) == ("blocked", True)

    assert "is done" in meerkat("accept", card).stdout

    assert (meerkat.show(card)["status"], (repo / "new").read_text()) == ("done", "two\n")


def test_a_card_whose_checks_never_passed_cannot(meerkat, repo):
    card = meerkat.add(repo, "Write", "--run", "touch new", "--verify", "false")
    meerkat.run_until_idle()

    assert f"meerkat show {card}" in meerkat("accept", card, expect=1).stderr


@pytest.mark.parametrize("why", ["conflict", "rejection", "failed check", "its predecessor"])
def test_a_script_runs_again_on_a_fresh_base_and_its_old_branch_is_kept(meerkat, repo, why):
    first = meerkat.add(repo, "First", "--run", "cat ~/word > README.md") if why == "its predecessor" else None
    (meerkat.home / "word").write_text("first\n")
    card = meerkat.add(repo, "Append", "--run", "echo card >> README.md", *(["--after", first] if first else []))
    meerkat.run_until_idle()
    old = meerkat.show(card)
    if first:
        (meerkat.home / "word").write_text("mine\n")
        meerkat("reject", first, "--why", "Again.")
    elif why == "failed check":
        meerkat("project", "set", "shop", "--verify", "! grep card README.md || grep mine README.md")
        meerkat("accept", card, expect=1)
        commit_files(repo, {"README.md": "mine\n"})
        meerkat.run_until_idle()
        run_remedy(meerkat, card)
    else:
        commit_files(repo, {"README.md": "mine\n"})
        meerkat(*(["accept", card] if why == "conflict" else ["reject", card, "--why", "Again."]), expect=None)

    meerkat.run_until_idle()

    meerkat("accept", *filter(None, [first, card]))
    assert (repo / "README.md").read_text() == "mine\ncard\n"
    assert git(repo, "rev-parse", old["branch"]) == old["commit"]


def test_a_card_whose_branch_is_gone_names_the_command_that_brings_it_back(meerkat, repo):
    card = meerkat.add(repo, "Write", "--run", "touch new")
    meerkat.run_until_idle()
    git(repo, "worktree", "remove", repo / ".worktrees" / card)
    git(repo, "branch", "-D", f"lane/{card}")

    assert "branch gone" in meerkat("status").stdout
    git(repo, *meerkat.show(card)["warnings"][0]["text"].partition("with: git ")[2].split())
    assert "is done" in meerkat("accept", card).stdout


def test_a_card_that_got_its_checks_only_at_landing_is_not_called_unchecked(meerkat, repo):
    card = meerkat.add(repo, "Write", "--run", "touch new")
    meerkat.run_until_idle()
    meerkat("project", "set", "shop", "--verify", "test -f new")

    meerkat("accept", card)

    assert meerkat.show(card)["checked"] is True
    assert meerkat.json("report")["cards"][0]["checks"] == {"outcome": "passed", "passed": 1, "total": 1}


def test_beside_a_stopped_service_every_view_advises_starting_that(meerkat, repo):
    meerkat("service", "install", "--scheduler", "none")
    meerkat("service", "stop")
    card = meerkat.add(repo, "Write", "--run", "touch new")

    for command in (["status"], ["show", card], ["report"], ["tick"]):
        done = meerkat(*command)
        assert "meerkat service start" in done.stdout + done.stderr, command
        assert "meerkat run" not in done.stdout + done.stderr, command
    run_remedy(meerkat, card)
    meerkat.reaches(card, "in_review")
