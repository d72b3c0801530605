"""Cards that land together, through the real command and real git."""

import subprocess

import pytest

from tests.support.gits import wrap_git
from tests.support.meerkat import COMMAND
from tests.support.repositories import commit_files, git, make_repository, write_files
from tests.support.waiting import eventually


class Shop:
    """A project whose cards each add one file, and whose check notes the files that it finds."""

    def __init__(self, meerkat, repo, scratch):
        self.meerkat, self.repo, self.notes, self.gate = meerkat, repo, scratch / "checked", scratch / "go"
        self.cards = {}
        self.notes.touch()
        meerkat("project", "add", repo)

    def deliver(self, names, **after):
        for name in names:
            options = ["--after", self.cards[after[name]]] if name in after else []
            self.cards[name] = self.meerkat.add(self.repo, name, "--run", f"echo {name} > {name}", *options)
        self.meerkat.run_until_idle()

    def checks_with(self, command="true", *options):
        self.meerkat("project", "set", "shop", "--verify", f"echo ? >> {self.notes}; {command}", *options)

    def holds_checks(self):
        self.checks_with(f"until test -e {self.gate}; do sleep 0.05; done")

    def accept(self, names, *options, expect=0):
        return self.meerkat("accept", *(self.cards[name] for name in names), *options, expect=expect)

    def checked(self):
        return self.notes.read_text().replace(" ", "").split()

    def landed(self, repository=None):
        return "".join(git(repository or self.repo, "ls-tree", "--name-only", "main").split()[1:])

    def statuses(self):
        return {name: self.meerkat.status_of(card) for name, card in self.cards.items()}

    def become_done(self, names):
        for name in names:
            self.meerkat.reaches(self.cards[name], "done")


@pytest.fixture
def shop(meerkat, repo, tmp_path):
    return Shop(meerkat, repo, tmp_path)


def test_cards_that_are_accepted_together_are_checked_once_and_can_be_reverted_alone(meerkat, shop, repo):
    shop.deliver("abcd", c="b", d="c")
    shop.checks_with()

    said = shop.accept("dcab").stdout

    assert (shop.checked(), said.count("is done")) == (["abcd"], 4)
    assert len(git(repo, "reflog", "main").splitlines()) == 2
    assert git(repo, "log", "--reverse", "--first-parent", "--format=%s").split()[-10::3] == list("abcd")
    assert [max(run["batch_size"] for run in meerkat.show(card)["steps"]) for card in shop.cards.values()] == [4] * 4
    assert (git(repo, "status", "--porcelain"), list((repo / ".worktrees").iterdir())) == ("", [])

    for name, left in (("d", "abc"), ("a", "bc")):
        meerkat("revert", shop.cards[name])
        meerkat.run_until_idle()
        assert shop.landed() == left


@pytest.mark.parametrize(("limit", "checked"), [(1, ["a", "ab", "abc"]), (2, ["ab", "abc"])])
def test_a_batch_has_a_limit(meerkat, shop, limit, checked):
    shop.deliver("abc")
    shop.checks_with()
    meerkat.configure(LAND_BATCH=limit)

    shop.accept("abc")

    assert shop.checked() == checked


def test_a_failed_batch_is_halved_and_only_its_culprit_goes_back(meerkat, shop):
    shop.deliver("abcdefgh", g="f")
    shop.checks_with("! test -e f")

    said = shop.accept("abcdefgh", expect=1).stdout

    assert shop.landed() == "abcdeh"
    assert shop.statuses() == dict.fromkeys("abcdeh", "done") | {"f": "blocked", "g": "in_review"}
    assert f"lands after {shop.cards['f']}" in said
    assert shop.checked()[:2] == ["abcdefgh", "abcd"]
    assert [each for each in set(shop.checked()) if shop.checked().count(each) > 1] == ["abcdef"]
    assert len(shop.checked()) <= 8


def test_a_batch_that_fails_by_chance_loses_no_card(shop, tmp_path):
    shop.deliver("abcd")
    (tmp_path / "once").touch()
    shop.checks_with(f"! rm {tmp_path}/once")

    shop.accept("abcd")

    assert shop.landed() == "abcd"
    assert shop.checked()[:2] == ["abcd", "ab"]


def test_a_cards_own_check_guards_its_batch(meerkat, shop, repo):
    shop.deliver("a")
    shop.cards["b"] = meerkat.add(repo, "b", "--run", "touch b", "--verify", "! test -e a")
    shop.deliver("c")

    shop.accept("abc", expect=1)

    assert (shop.landed(), shop.statuses()["b"]) == ("ac", "blocked")


def test_a_card_that_conflicts_is_left_out_at_no_cost_to_the_others(meerkat, shop, repo):
    shop.deliver("a")
    shop.cards["x"] = meerkat.add(repo, "x", "--run", "echo other > a")
    shop.deliver("yb", y="x")
    shop.checks_with()

    said = shop.accept("axyb", expect=1).stdout

    assert (shop.checked(), shop.landed()) == (["ab"], "ab")
    assert "conflicts with main in a" in said


@pytest.mark.parametrize("work", ["touch mine", "mkdir mine; touch mine/b", "echo more >> old"])
def test_a_users_uncommitted_file_holds_back_only_the_card_that_would_overwrite_it(meerkat, shop, repo, work):
    commit_files(repo, {"old": "line\n" * 40})
    shop.cards["b"] = meerkat.add(repo, "b", "--run", work)
    shop.deliver("ac")
    if "old" in work:
        git(repo, "mv", "old", "mine")
        git(repo, "commit", "-m", "Rename")
    write_files(repo, {"mine": "mine"})

    shop.accept("abc")

    assert (shop.statuses(), (repo / "mine").read_text()) == ({"a": "done", "b": "in_review", "c": "done"}, "mine")


@pytest.mark.parametrize("check", ['test "$MEERKAT_CARD" != SHOP-0002', "! test -e b || kill -9 $PPID"])
def test_the_first_card_neither_answers_for_another_nor_takes_its_blame(shop, check):
    shop.deliver("ab")
    shop.checks_with(check)

    shop.accept("ab", expect=1)

    assert shop.statuses() == {"a": "done", "b": "blocked"}


def test_a_card_that_failed_to_land_before_has_no_earlier_place(meerkat, shop, repo):
    shop.deliver("ab")
    shop.checks_with("false")
    shop.accept("a", expect=1)
    shop.checks_with()
    meerkat.configure(LAND_BATCH=1)

    shop.accept("ba")

    assert shop.checked()[-2:] == ["b", "ab"]


def test_work_of_a_batch_that_was_called_off_can_still_be_merged_by_hand(meerkat, shop, repo):
    shop.deliver("ab", b="a")
    shop.holds_checks()
    meerkat.configure(CONTINUE_INTERVAL=1)
    shop.accept("ab", "--no-wait")
    meerkat.start()
    eventually(shop.checked)
    meerkat("cancel", shop.cards["a"])
    meerkat.waits_for(shop.cards["b"], "predecessor_stuck")

    git(repo, "merge", f"lane/{shop.cards['b']}")

    shop.become_done("b")


def test_cards_that_are_accepted_during_a_landing_share_the_next(meerkat, shop):
    shop.deliver("abc")
    shop.holds_checks()
    meerkat.start()
    shop.accept("a", "--no-wait")
    eventually(shop.checked)
    for name in "cb":
        shop.accept(name, "--no-wait")
        meerkat.waits_for(shop.cards[name], "landing_turn")

    shop.gate.touch()

    shop.become_done("abc")
    assert shop.checked() == ["a", "abc"]


@pytest.mark.parametrize(
    ("command", "name", "rest"),
    [(["cancel"], "a", "bcd"), (["cancel"], "b", "ad"), (["reject", "--why", "No."], "c", "abd")],
    ids=["the first", "a predecessor", "a successor"],
)
def test_a_card_that_is_taken_back_has_its_batch_rebuilt(meerkat, shop, repo, command, name, rest):
    shop.deliver("abcd", c="b")
    shop.holds_checks()
    meerkat("pause")
    shop.accept("abcd", "--no-wait")
    meerkat.start()
    eventually(shop.checked)

    meerkat(*command, shop.cards[name])
    eventually(lambda: len(shop.checked()) == 2)
    shop.gate.touch()

    shop.become_done(rest)
    assert (shop.checked(), shop.landed()) == (["abcd", rest], rest)
    assert git(repo, "log", "--reverse", "--first-parent", "--format=%s").splitlines()[1] == rest[0]


def test_a_batch_is_merged_and_checked_again_if_the_branch_has_moved(meerkat, shop, repo):
    shop.deliver("ab")
    shop.holds_checks()
    shop.accept("ab", "--no-wait")
    meerkat.start()
    eventually(shop.checked)

    commit_files(repo, {"m": ""})
    shop.gate.touch()

    shop.become_done("ab")
    assert (shop.checked(), shop.landed()) == (["ab", "abm"], "abm")


def test_a_supervisor_that_dies_as_the_branch_moves_lands_no_card_twice(meerkat, shop, repo, home):
    shop.deliver("abc", c="b")
    shop.holds_checks()
    has_moved = f'[ "$("$git" -C {repo} rev-parse main)" != {git(repo, "rev-parse", "main")} ]'
    wrap_git(home, f'"$git" "$@" || exit; if {has_moved}; then kill -9 "$(cat {home}/pid)"; fi; exit')
    shop.accept("abc", "--no-wait")
    (home / "pid").write_text(str((supervisor := meerkat.start()).pid))
    shop.gate.touch()
    assert supervisor.wait(timeout=45) == -9
    (home / "bin/git").unlink()
    main = git(repo, "rev-parse", "main")

    meerkat.run_until_idle()

    assert (shop.checked(), git(repo, "rev-parse", "main")) == (["abc"], main)
    assert (set(shop.statuses().values()), git(repo, "status", "--porcelain")) == ({"done"}, "")


def test_a_push_that_the_remote_refuses_for_one_card_lands_the_others(shop, repo, tmp_path):
    shop.deliver("abcd")
    git(tmp_path, "clone", "-q", "--bare", repo, origin := tmp_path / "origin.git")
    git(repo, "remote", "add", "origin", origin)
    write_files(origin, {"hooks/update": '#!/bin/sh\n! git cat-file -e "$3:c"\n'})
    (origin / "hooks/update").chmod(0o755)
    shop.checks_with("true", "--land", "push")

    said = shop.accept("abcd").stdout

    assert (shop.landed(origin), shop.checked()[0]) == ("abd", "abcd")
    assert f"{shop.cards['c']} is accepted, and waits" in said


def test_each_project_has_a_batch_of_its_own(meerkat, shop, tmp_path):
    other = make_repository(tmp_path / "other")
    shop.cards |= {name: meerkat.add(other, name, "--run", f"touch {name}") for name in "xy"}
    shop.deliver("ab")
    shop.checks_with()

    shop.accept("axby")

    assert (shop.checked(), shop.landed(), shop.landed(other)) == (["ab"], "ab", "xy")


def test_accept_says_what_it_is_checking(meerkat, shop, monkeypatch):
    shop.deliver("ab")
    shop.holds_checks()
    for name, value in meerkat.env.items():
        monkeypatch.setenv(name, value)

    with subprocess.Popen([*COMMAND, "accept", *shop.cards.values()], stderr=subprocess.PIPE, text=True) as accept:
        try:
            progress = next(line for line in accept.stderr if "Checking" in line)
        finally:
            shop.gate.touch()
        accept.communicate()

    assert progress.startswith("[0 of 2 landed] Checking 2 cards together (SHOP-0001, SHOP-0002)")
