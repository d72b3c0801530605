"""A repository is registered by its first card, and its commands are tried before any agent is paid."""

from tests.support.repositories import commit_files, git, make_repository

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
