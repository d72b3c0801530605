"""A card that comes back loses nothing, and pays for nothing twice."""

import shutil

import pytest

from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually

EDIT = "RUN: echo work > work.txt"


def retry(meerkat, card):
    meerkat("retry", card)
    meerkat.run_until_idle()
    return meerkat.status_of(card)


def test_a_card_with_no_commit_moves_to_the_mended_base_and_keeps_its_ignored_files(meerkat, repo):
    commit_files(repo, {".gitignore": "out/\n"})
    card = meerkat.add(repo, "Needs a file", "--run", "mkdir -p out; echo try >> out/log; cp needed result")
    meerkat.run_until_idle()
    commit_files(repo, {"needed": "here\n"})

    assert retry(meerkat, card) == "in_review"
    assert meerkat("diff", card, "--stat").stdout.split()[:2] == ["result", "|"]
    assert (repo / f".worktrees/{card}/out/log").read_text() == "try\ntry\n"
    assert "since git ignores them: out." in meerkat.report(card)["conclusion"]


@pytest.mark.parametrize("with_branch", [False, True])
def test_a_card_runs_again_after_its_worktree_was_deleted(meerkat, repo, tmp_path, with_branch):
    card = meerkat.add(repo, "Second time lucky", "--run", f"mkdir {tmp_path}/tried && exit 1; touch done")
    meerkat.run_until_idle()
    git(repo, "worktree", "remove", f".worktrees/{card}")
    if with_branch:
        git(repo, "branch", "-D", f"lane/{card}")

    assert retry(meerkat, card) == "in_review"
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}") == "done"


def test_a_corrected_check_is_tried_before_the_agent_is_paid_again(meerkat, repo, stub):
    card = meerkat.add(repo, "Work", "--body", EDIT, "--verify", "test -f wrok.txt")
    meerkat.run_until_idle()

    meerkat("edit", card, "--verify", "test -f work.txt")

    assert (retry(meerkat, card), len(stub.calls())) == ("in_review", 3)


def test_a_card_cancelled_during_its_check_is_only_checked_again(meerkat, repo, stub, tmp_path):
    card = meerkat.add(repo, "Work", "--body", EDIT, "--verify", f"! mkdir {tmp_path}/once || tail -f /dev/null")
    meerkat.start()
    eventually((tmp_path / "once").exists)

    meerkat("cancel", card)
    meerkat("retry", card)

    meerkat.reaches(card, "in_review")
    assert len(stub.calls()) == 1


def test_another_cards_change_to_a_plain_folder_is_not_this_ones_work(meerkat, folder, stub):
    idle = meerkat.add(folder, "Idle", "--body", "SAY: Finished.")
    meerkat.add(folder, "Busy", "--run", "touch file")
    meerkat.run_until_idle()

    assert retry(meerkat, idle) == "blocked"


def test_a_card_follows_its_repository_when_that_moves(meerkat, repo, tmp_path):
    card = meerkat.add(repo, "Count", "--run", "echo one >> tally", "--verify", "test $(wc -l < tally) = 2")
    meerkat.run_until_idle()
    moved = shutil.move(repo, tmp_path / "moved")

    meerkat("project", "set", "shop", "--dir", moved)

    assert retry(meerkat, card) == "in_review"
    assert git(moved, "show", f"lane/{card}:tally") == "one\none"
