"""Stacked cards become stacked pull requests, and each brings only its own work to the base."""

import pytest

from tests.support.waiting import eventually


def stack(team, size):
    cards = []
    for number in range(size):
        after = ("--after", cards[-1]) if cards else ()
        cards.append(
            team.meerkat.add(team.repo, f"Part {number}", "--body", f"RUN: echo {number} > part-{number}", *after)
        )
    return cards


def test_stacked_cards_show_their_own_commits_and_merge_in_order_through_squashes(team, hub, meerkat, stub):
    hub.allow_only("squash")
    cards = stack(team.join(), 3)
    meerkat.start()
    pulls = [team.pull_of(card) for card in cards]
    assert [pull.base for pull in pulls] == ["main", pulls[0].branch, pulls[1].branch]
    assert [team.remote_git("log", "--format=%s", f"origin/{each.base}..{each.head}") for each in pulls] == [
        "Part 0",
        "Part 1",
        "Part 2",
    ]

    meerkat("accept", *reversed(cards), "--no-wait")

    for card in cards:
        meerkat.reaches(card, "done")
    assert [(pull.state, pull.base) for pull in hub.pulls()] == [("merged", "main")] * 3
    assert (team.files(), len(stub.calls())) == (["README.md", "part-0", "part-1", "part-2"], 3)
    eventually(lambda: list(hub.branches()) == ["main"])


def test_a_stacked_card_survives_the_deletion_of_its_base(team, hub, meerkat):
    first, second = stack(team.join(), 2)
    meerkat.run_until_idle()
    hub.merge("mate", (pull := team.pull_of(first)).number, "squash")
    hub.delete_branch(pull.branch)

    meerkat.start()

    pull = team.pull_of(second, round=2)
    assert (pull.state, pull.base) == ("open", "main")
    assert team.remote_git("log", "--format=%s", f"origin/main..{pull.head}") == "Part 1"


def test_from_a_fork_a_stacked_card_opens_once_its_predecessor_has_merged(team, hub, meerkat):
    team.user = "stranger"
    first, second = stack(team.join(origin=(fork := hub.fork("stranger"))), 2)
    meerkat.run_until_idle()
    [pull] = hub.pulls()
    assert (pull.head_repository, meerkat.show(second)["wait"]["code"]) == (fork, "lands_after")

    hub.merge("mate", pull.number, "merge")
    meerkat.run_until_idle()

    assert (meerkat.status_of(first), hub.pulls()[1].base, list(hub.branches())) == ("done", "main", ["main"])


def test_a_new_base_for_a_stacked_card_keeps_a_persons_commit(github_team, meerkat):
    team = github_team.join()
    cards = stack(team, 2)
    meerkat.start()
    first, second = map(team.pull_of, cards)
    theirs = team.mate_pushes(second.branch, {"theirs.txt": ""})
    eventually(lambda: team.stored(cards[1]).head == theirs)

    team.hub.merge("mate", first.number, "merge")

    eventually(lambda: team.stored(cards[1]).wanted_base == "main")
    assert team.pull(second.number).head == theirs


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_a_card_merged_into_its_predecessor_holds_its_successor_until_that_one_lands(team, hub, meerkat, how):
    first, second, third = cards = stack(team.join(), 3)
    meerkat.start()
    pulls = [team.pull_of(card) for card in cards]
    hub.merge("mate", pulls[1].number, how)
    meerkat.reaches(second, "done")

    meerkat("accept", third, "--no-wait")

    meerkat.waits_for(third, "lands_after", saying=first)
    assert team.files() == ["README.md"]
    hub.merge("mate", pulls[0].number, how)
    meerkat.reaches(third, "done")
    assert team.files() == ["README.md", "part-0", "part-1", "part-2"]
    eventually(lambda: list(hub.branches()) == ["main"])


def test_a_card_merged_into_a_branch_that_had_merged_already_gets_another_pull_request(team, hub, meerkat):
    first, second = cards = stack(team.join(), 2)
    meerkat.run_until_idle()
    for pull in [team.pull_of(card) for card in cards]:
        hub.merge("mate", pull.number, "merge")

    meerkat.start()

    meerkat.reaches(first, "done")
    eventually(lambda: team.stored(second).number == 3)
    meerkat("accept", second, "--no-wait")
    meerkat.reaches(second, "done")
    assert team.files() == ["README.md", "part-0", "part-1"]


def test_a_stack_that_is_merged_from_the_top_down_needs_no_other_pull_request(github_team, meerkat):
    cards = stack(team := github_team.join(), 3)
    meerkat.run_until_idle()
    for pull in [team.pull_of(card) for card in reversed(cards[1:])]:
        team.hub.merge("mate", pull.number, "merge")
    meerkat.configure(FORGE_INTERVAL=60)  # so that one poll must be enough

    meerkat.run_until_idle()

    assert ([meerkat.status_of(card) for card in cards], len(team.hub.pulls())) == (["in_review", "done", "done"], 3)


def test_a_whole_stack_that_is_squashed_from_the_top_down_is_done(github_team, meerkat, stub):
    team, cards = github_team.join(), []
    for line in "abc":
        after = ("--after", cards[-1]) if cards else ()
        cards.append(meerkat.add(team.repo, line, "--body", f"RUN: echo {line} >> lines", *after))
    meerkat.run_until_idle()
    for pull in [team.pull_of(card) for card in reversed(cards)]:
        team.hub.merge("mate", pull.number, "squash")

    meerkat.start()

    for card in cards:
        meerkat.reaches(card, "done")
    eventually(lambda: list(team.hub.branches()) == ["main"])
    assert (len(team.hub.pulls()), len(stub.calls())) == (3, 3)


def test_a_predecessor_that_is_done_but_not_merged_stays_out_of_the_base(github_team, meerkat):
    team = github_team.join()
    first, second = cards = stack(team, 2)
    meerkat.start()
    pulls = [team.pull_of(card) for card in cards]
    team.remote_git("push", "origin", "origin/main:refs/heads/release")
    team.hub.forge("mate").edit_pull(pulls[0].number, base="release", body=None)
    team.hub.merge("mate", pulls[0].number, "merge")
    meerkat.reaches(first, "done")
    team.pull_of(second, round=2)
    meerkat("reject", second, "--why", "RUN: echo again > part-1")
    team.pull_of(second, round=3)

    meerkat("accept", second)

    assert team.stored(second).round == 3
    assert (team.files(), team.files("release")) == (["README.md", "part-1"], ["README.md", "part-0"])
