"""A repository is registered by its first card, and its commands are tried before any agent is paid."""

import pytest

from tests.support.repositories import commit_files, git, make_repository
from tests.support.waiting import eventually

EDIT = "RUN: echo work > work.txt"


def test_the_first_card_says_what_was_chosen_and_that_is_tried_once(meerkat, tmp_path, stub):
    repo = make_repository(tmp_path / "tool", {"Makefile": f"test:\n\tpwd >> {tmp_path}/checked\n"})

    first = meerkat("add", "One", "--body", EDIT, cwd=repo)
    second = meerkat("add", "Two", "--body", EDIT, cwd=repo)
    meerkat.run_until_idle()

    assert all(words in first.stderr for words in ("make test", "Makefile", "meerkat project set tool"))
    assert (first.stdout, second.stdout, second.stderr) == ("TOOL-0001\n", "TOOL-0002\n", "")
    base_check, *cards = (tmp_path / "checked").read_text().splitlines()
    assert base_check.startswith(f"{repo}/.worktrees/")
    assert sorted(cards) == [f"{repo}/.worktrees/TOOL-000{number}" for number in (1, 2)]
    assert base_check not in git(repo, "worktree", "list")


def test_a_base_that_fails_holds_the_cards_until_it_is_mended(meerkat, repo, stub):
    meerkat("project", "add", repo, "--verify", "cat fixed")
    held = meerkat.add(repo, "Held", "--body", EDIT)
    own_check = meerkat.add(repo, "Has its own check", "--run", "touch mine", "--verify", "test -f mine")

    meerkat.run_until_idle()

    shown = meerkat.show(held)
    assert (shown["status"], stub.calls()) == ("todo", [])
    assert all(words in shown["waiting"] for words in ("already fails on its base", "cat fixed", "No such file"))
    assert shown["ends_with_retry"]
    assert meerkat.status_of(own_check) == "in_review"

    commit_files(repo, {"fixed": "yes\n"})
    meerkat.run_until_idle()

    assert meerkat.status_of(held) == "in_review"


def test_a_failing_set_up_holds_even_a_card_with_its_own_check_until_it_is_retried(meerkat, repo, tmp_path):
    meerkat("project", "add", repo, "--setup", f"test -f {tmp_path}/tool")
    card = meerkat.add(repo, "Held", "--run", "true", "--verify", "true")
    meerkat.run_until_idle()
    assert meerkat.status_of(card) == "todo"

    (tmp_path / "tool").touch()
    meerkat("retry", card)
    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review"


def test_a_base_that_breaks_later_holds_cards_but_not_those_built_on_its_fix(meerkat, repo):
    meerkat("project", "add", repo, "--verify", "! test -f broken")
    meerkat.add(repo, "Early", "--run", "true")
    meerkat.run_until_idle()
    commit_files(repo, {"broken": ""})
    held = meerkat.add(repo, "Held", "--run", "true")
    fix = meerkat.add(repo, "Mend", "--run", "rm broken", "--verify", "! test -f broken")
    stacked = meerkat.add(repo, "On the fix", "--run", "true", "--after", fix)

    meerkat.run_until_idle()

    assert [meerkat.status_of(card) for card in (held, fix, stacked)] == ["todo", "in_review", "in_review"]


@pytest.mark.parametrize("names", [("broken", "sound"), ("sound", "broken")], ids=" before ".join)
def test_two_projects_in_one_repository_each_have_a_base_check_of_their_own(meerkat, repo, names):
    commit_files(repo, {"broken/README.md": "", "sound/works": ""})
    for name in names:
        meerkat("project", "add", repo, "--name", name, "--verify", "test -f works")
        meerkat("project", "set", name, "--dir", repo / name)
    cards = {name: meerkat.add(repo / name, "Touch", "--run", "touch new") for name in names}

    meerkat.run_until_idle()

    assert {name: meerkat.status_of(card) for name, card in cards.items()} == {"broken": "todo", "sound": "in_review"}


def test_a_landing_that_passed_the_projects_commands_is_the_base_check_of_its_commit(meerkat, repo, tmp_path):
    ran = tmp_path / "ran"
    meerkat("project", "add", repo, "--setup", f"echo set-up >> {ran}", "--verify", f"echo check >> {ran}")
    landed = meerkat.add(repo, "First", "--run", "touch first")
    meerkat.run_until_idle()
    meerkat("accept", landed)
    ran.write_text("")
    card = meerkat.add(repo, "Second", "--run", "cp first second")

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review"
    assert ran.read_text().split() == ["set-up", "check"], "only the card's own"


def test_a_landing_that_passed_only_the_cards_own_check_is_no_base_check(meerkat, repo):
    meerkat("project", "add", repo, "--verify", "! test -f broken")
    meerkat.add(repo, "Break", "--run", "touch broken", "--verify", "true", "--accept", "off")
    meerkat.run_until_idle()
    card = meerkat.add(repo, "Held", "--run", "true")

    meerkat.run_until_idle()

    assert (repo / "broken").exists()
    assert meerkat.status_of(card) == "todo"


def test_a_card_starts_from_the_checked_commit_although_the_base_moves_during_every_check(meerkat, repo, tmp_path):
    checked = tmp_path / "checked"
    checked.touch()
    moves_the_base = f"git rev-parse HEAD >> {checked}; git -C {repo} commit --allow-empty --message Move; true"
    meerkat("project", "add", repo, "--verify", moves_the_base)
    card = meerkat.add(repo, "Touch", "--run", "touch new")

    meerkat.start()

    eventually(lambda: meerkat.status_of(card) != "todo" or len(checked.read_text().split()) > 5)
    assert meerkat.status_of(card) != "todo"
    meerkat.reaches(card, "in_review")
    assert git(repo, "rev-parse", f"lane/{card}^") == checked.read_text().split()[0]
